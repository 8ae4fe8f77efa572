//! What is particular to Trino. The tests under `on_trino` need a real one, and `tests/run` leaves
//! out those with that in their name if it has none.

mod configuration;
mod on_trino;
mod protocol;
