"""Search by meaning. Only `model` and `vectors` need its libraries, and they are imported when a model is loaded."""
