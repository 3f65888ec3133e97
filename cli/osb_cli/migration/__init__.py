"""Moving resources between platforms without a request that changes anything at a broker."""
