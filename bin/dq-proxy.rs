/// A query makes hundreds of small allocations. `.cargo/config.toml` has the allocator's settings.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    dq_proxy::main(dq_proxy::ClientCommands {
        dq: dq_cli::agent::command,
        dqctl: dq_cli::control::command,
    })
}
