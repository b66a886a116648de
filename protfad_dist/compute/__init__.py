"""Where tensors are computed: the device, the ranks, and the loader that feeds them."""
