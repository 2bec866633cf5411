"""The Python front end: an abstract interpreter over libcst trees. It never runs the code."""
