fn main() -> std::process::ExitCode {
    dq_proxy::main()
}
