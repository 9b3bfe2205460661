"""Many runs over one data set: comparisons and searches."""
