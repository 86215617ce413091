"""Arrays, devices, and the classes that plugins implement. The lowest layer."""
