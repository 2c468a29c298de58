//! Prints the longest line of its input.

use std::io::{self, BufRead};

fn main() -> io::Result<()> {
    if std::env::args().nth(1).as_deref() == Some("--version") {
        println!("longest {}", env!("CARGO_PKG_VERSION"));
        return Ok(());
    }
    let mut longest = String::new();
    for line in io::stdin().lock().lines() {
        let line = line?;
        if line.chars().count() > longest.chars().count() {
            longest = line;
        }
    }
    println!("{longest}");
    Ok(())
}
