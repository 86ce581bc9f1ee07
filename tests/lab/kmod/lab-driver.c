// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/* A PCI driver that misbehaves on request. It claims no IDs, so bind it with driver_override. */
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/pci.h>

static unsigned int probe_ms;
module_param(probe_ms, uint, 0644);
MODULE_PARM_DESC(probe_ms, "How long a probe runs");

static bool probe_fails;
module_param(probe_fails, bool, 0644);
MODULE_PARM_DESC(probe_fails, "Whether a probe fails in the end");

static bool hang;
module_param(hang, bool, 0644);
MODULE_PARM_DESC(hang, "While set, probes and reads of the attribute state do not return");

/* No signal ends this. */
static void sleep_while_hung(void)
{
	while (READ_ONCE(hang))
		msleep(50);
}

static ssize_t state_show(struct device *device, struct device_attribute *attribute, char *text)
{
	sleep_while_hung();
	return sysfs_emit(text, "up\n");
}
static DEVICE_ATTR_RO(state);

/* Sends what is written as the variable of a change event, such as WEDGED=rebind. */
static ssize_t announce_store(struct device *device, struct device_attribute *attribute,
			      const char *text, size_t length)
{
	char variable[64];
	char *variables[] = { variable, NULL };

	strscpy(variable, text, sizeof(variable));
	strim(variable);
	kobject_uevent_env(&device->kobj, KOBJ_CHANGE, variables);
	return length;
}
static DEVICE_ATTR_WO(announce);

static struct attribute *lab_attrs[] = { &dev_attr_state.attr, &dev_attr_announce.attr, NULL };
ATTRIBUTE_GROUPS(lab);

static int lab_probe(struct pci_dev *device, const struct pci_device_id *id)
{
	if (probe_ms)
		msleep(probe_ms);
	sleep_while_hung();
	return probe_fails ? -EIO : 0;
}

/* It tries to recover from any error, and never succeeds. */
static pci_ers_result_t lab_try(struct pci_dev *device, pci_channel_state_t state)
{
	return PCI_ERS_RESULT_CAN_RECOVER;
}

static pci_ers_result_t lab_give_up(struct pci_dev *device)
{
	return PCI_ERS_RESULT_DISCONNECT;
}

static const struct pci_error_handlers lab_handlers = { .error_detected = lab_try,
							.mmio_enabled = lab_give_up };

static struct pci_driver lab_driver = {
	.name = "lab-driver",
	.probe = lab_probe,
	.dev_groups = lab_groups,
	.err_handler = &lab_handlers,
};
module_pci_driver(lab_driver);

MODULE_DESCRIPTION("driverlabel test driver that is slow, fails or hangs");
MODULE_LICENSE("GPL");
