"""A series: netCDF files with the same variables, which follow each other along one dimension."""
