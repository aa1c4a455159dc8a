//! The ClusterOperator status machine and its one writer.
