fn main() -> std::process::ExitCode {
    dq_cli::control::main()
}
