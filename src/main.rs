fn main() -> std::process::ExitCode {
    wordtide::cli::main()
}
