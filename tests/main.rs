//! Every test that runs the real programs, in one binary.

mod admin;
mod agent;
mod architecture;
mod auditor;
mod console;
mod demo;
mod discovery;
mod engines;
mod login;
mod masks;
mod mysql;
mod parquet;
mod postgres;
mod providers;
mod reads;
mod relay;
mod release;
mod requests;
mod service;
mod sqlite;
mod store;
mod support;
mod trino;
