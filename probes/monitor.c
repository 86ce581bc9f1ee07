#include "probes/monitor.h"

#include <arpa/inet.h>
#include <errno.h>
#include <libudev.h>
#include <linux/filter.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* The rest of the loop gets a turn after this many, however long a storm lasts. */
#define EVENTS_PER_TURN 128
#define RECEIVE_BUFFER (8 << 20)
/* The kernel's PROC_USER_INIT_INO. */
#define FIRST_USER_NAMESPACE 0xEFFFFFFDu

struct udev_monitor *monitor_open(void)
{
	struct udev *udev = must(udev_new());
	/* Not "udev": udevd may not be running, and its events stay in its network namespace. */
	struct udev_monitor *monitor = udev_monitor_new_from_netlink(udev, "kernel");

	if (!monitor) {
		udev_unref(udev);
		return NULL;
	}
	/* Without CAP_NET_ADMIN this fails, but still raises the size as far as is allowed. */
	udev_monitor_set_receive_buffer_size(monitor, RECEIVE_BUFFER);

	int err = udev_monitor_enable_receiving(monitor);

	if (err >= 0)
		return monitor;
	monitor_close(monitor);
	errno = -err;
	return NULL;
}

bool monitor_gets_uevents(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/user", &namespace) < 0 ||
	       namespace.st_ino == FIRST_USER_NAMESPACE;
}

int monitor_fd(struct udev_monitor *monitor)
{
	return udev_monitor_get_fd(monitor);
}

/*
 * Each pod that starts or stops makes a veth pair, and each pair a dozen events. libudev cannot
 * filter kernel events in the kernel, so this program does: a message starts "ACTION@DEVPATH".
 */
static void drop_virtual_interfaces(int fd)
{
	static const char path[] = "@/devices/virtual/net/";
	static const unsigned action_lengths[] = { 3, 4, 6 }; /* add; move; remove and change */
	static const unsigned words[] = { 0, 4, 8, 12, 16, sizeof(path) - 5 };
	struct sock_filter program[ARRAY_SIZE(action_lengths) * (2 * ARRAY_SIZE(words) + 1) + 1],
		*next = program;

	for (size_t i = 0; i < ARRAY_SIZE(action_lengths); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(words); j++) {
			uint8_t to_next_action = (uint8_t)(2 * (ARRAY_SIZE(words) - j) - 1);
			uint32_t word;

			memcpy(&word, path + words[j], sizeof(word));
			*next++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
							       action_lengths[i] + words[j]);
			*next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
							       ntohl(word), 0, to_next_action);
		}
		*next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0);
	}
	*next = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, UINT32_MAX);

	/* If this fails, the events only cost their wake-ups. */
	setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER,
		   &((struct sock_fprog){ ARRAY_SIZE(program), program }),
		   sizeof(struct sock_fprog));
}

void monitor_filter(struct udev_monitor *monitor, const struct wants *wants)
{
	static const char *const below_interfaces[] = { SET_DEVICES "net", SET_DEVICES "macvtap",
							SET_DEVICES "ipvtap" };
	int fd = udev_monitor_get_fd(monitor), unused = 0;

	for (size_t i = 0; i < ARRAY_SIZE(below_interfaces); i++) {
		if (wants_find(wants, below_interfaces[i])) {
			setsockopt(fd, SOL_SOCKET, SO_DETACH_FILTER, &unused, sizeof(unused));
			return;
		}
	}
	drop_virtual_interfaces(fd);
}

static void dispatch(struct prober *prober, struct udev_device *device)
{
	const char *old_path = udev_device_get_property_value(device, "DEVPATH_OLD");
	AUTO_FREE char *old_syspath = old_path ? xasprintf("/sys%s", old_path) : NULL;
	struct uevent event = {
		.action = udev_device_get_action(device),
		.subsystem = text_or(udev_device_get_subsystem(device), ""),
		.syspath = udev_device_get_syspath(device),
		.old_syspath = old_syspath,
		.driver = udev_device_get_property_value(device, "DRIVER"),
		.error_event = udev_device_get_property_value(device, "ERROR_EVENT"),
		.wedged = udev_device_get_property_value(device, "WEDGED"),
	};

	prober_notice(prober, &event);
}

bool monitor_dispatch(struct udev_monitor *monitor, struct prober *prober)
{
	for (int i = 0; i < EVENTS_PER_TURN; i++) {
		struct udev_device *device = udev_monitor_receive_device(monitor);

		if (device) {
			dispatch(prober, device);
			udev_device_unref(device);
			continue;
		}
		if (errno != ENOBUFS)
			break;

		/* Until the queue is empty, the kernel drops events without saying so again. */
		while (recv(udev_monitor_get_fd(monitor), NULL, 0, MSG_DONTWAIT | MSG_TRUNC) >= 0)
			;
		prober_scan(prober, true);
		return false;
	}
	return true;
}

void monitor_close(struct udev_monitor *monitor)
{
	struct udev *udev = udev_monitor_get_udev(monitor);

	udev_monitor_unref(monitor);
	udev_unref(udev);
}
