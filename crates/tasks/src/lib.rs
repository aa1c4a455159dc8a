//! Named tasks, run in order or as a graph.
