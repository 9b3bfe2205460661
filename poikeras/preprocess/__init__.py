"""Raw strings to tensors, in TensorFlow ops: one definition, for training and serving."""
