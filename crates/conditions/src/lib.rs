//! Status conditions that never flap: set, find, union and inertia.
