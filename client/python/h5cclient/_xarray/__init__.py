"""The xarray engine. Only xarray imports it, through the entry point."""
