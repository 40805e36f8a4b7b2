"""The two exceptions that are restride's own."""


class DeviceError(RuntimeError):
    """A device, its driver or its plug-in failed."""


class DeviceUnavailable(DeviceError):
    """A known kind of device cannot be used in this process."""
