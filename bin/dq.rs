fn main() -> std::process::ExitCode {
    dq_cli::agent::main()
}
