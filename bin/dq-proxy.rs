fn main() -> std::process::ExitCode {
    dq_proxy::main(dq_proxy::ClientCommands {
        dq: dq_cli::agent::command,
        dqctl: dq_cli::control::command,
    })
}
