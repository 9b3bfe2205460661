"""Loading TensorFlow without its start-up messages."""

import os
import sys


def start_tensorflow() -> None:
    """Does nothing if TensorFlow is loaded, or if the user has set `TF_CPP_MIN_LOG_LEVEL`."""
    if "tensorflow" in sys.modules or "TF_CPP_MIN_LOG_LEVEL" in os.environ:
        return
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    # Some lines are written by C++ before it reads that setting.
    screen, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        import tensorflow as tf
    finally:
        os.dup2(screen, 2)
        os.close(screen)
        os.close(nowhere)
    tf.get_logger().setLevel("ERROR")
