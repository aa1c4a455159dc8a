//! The `plimsoll` binary.

fn main() -> std::process::ExitCode {
    plimsoll::main(std::env::args_os())
}
