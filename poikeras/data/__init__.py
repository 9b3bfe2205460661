"""Tables, photos, splits and the demo set. Nothing here imports TensorFlow."""
