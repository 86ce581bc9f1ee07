/* The least that `probe` could cost: a program that only loads libkmod and libudev. */
#include <libkmod.h>
#include <libudev.h>
#include <stddef.h>

int main(void)
{
	kmod_unref(kmod_new(NULL, NULL));
	udev_unref(udev_new());
	return 0;
}
