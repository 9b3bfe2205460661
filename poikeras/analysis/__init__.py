"""Reports, explanations, and the shares of classes in a corpus."""
