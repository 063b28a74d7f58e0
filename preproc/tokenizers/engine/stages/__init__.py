"""One kernel for each kind of stage in a spec, beside the function that builds its tables."""
