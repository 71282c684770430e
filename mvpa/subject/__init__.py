"""The subject, its four kinds of object, voxel grids and errors."""
