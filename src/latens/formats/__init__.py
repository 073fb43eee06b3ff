"""Every file that latens reads or writes."""
