"""Models of other libraries converted to ours, with one module for each library."""
