"""Every file that the product reads or writes."""
