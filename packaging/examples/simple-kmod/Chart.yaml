apiVersion: v2
name: simple-kmod
description: An example of a driver that ships with its driverlabel rule
type: application
version: 0.1.0
