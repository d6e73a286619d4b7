fn main() -> std::process::ExitCode {
    handraise::command()
}
