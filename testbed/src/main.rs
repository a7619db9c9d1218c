//! Installs and runs the servers for programs that are not written in Rust.

use std::io;
use std::process::ExitCode;

use rowonce_testbed::{Azurite, CHROMIUM, Flavor, Minio, Mysql, PACKAGES, Postgres};

const USAGE: &str = "\
usage: rowonce-testbed install    install the servers, and print `NAME: why` for each that cannot be
       rowonce-testbed chromium   install the browser, and print its path
       rowonce-testbed SERVER     print a new database's or bucket's URL, and serve it until the input
                                  closes. A bucket's is followed by its `VARIABLE=value` words.
                                  postgres runs each line of the input, and answers `done`";

fn main() -> ExitCode {
    match std::env::args().nth(1).as_deref() {
        Some("install") => install(),
        Some("chromium") => match CHROMIUM.install() {
            Ok(folder) => println!("{}", folder.join(CHROMIUM.name).display()),
            Err(error) => {
                eprintln!("{error:#}");
                return ExitCode::FAILURE;
            }
        },
        Some("postgres") => serve_postgres(),
        Some(name @ ("mysql" | "mariadb")) => {
            let server =
                Mysql::start(if name == "mysql" { Flavor::Mysql } else { Flavor::Mariadb });
            serve(&server.url(&server.create_database()));
        }
        Some("minio") => {
            let server = Minio::start();
            serve_bucket(&format!("s3://{}", server.create_bucket()), &server.variables());
        }
        Some("azurite") => {
            let server = Azurite::start();
            serve_bucket(&format!("az://{}", server.create_container()), &server.variables());
        }
        _ => {
            let names: Vec<_> = PACKAGES.iter().map(|package| package.name).collect();
            eprintln!("{USAGE}\nservers: {}", names.join(", "));
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}

fn install() {
    for package in PACKAGES {
        if let Err(error) = package.install() {
            println!("{}: {}", package.name, format!("{error:#}").replace('\n', " "));
        }
    }
}

fn serve_postgres() {
    let server = Postgres::start();
    let database = server.create_database();
    println!("{}", server.url(&database));
    for line in io::stdin().lines().map_while(Result::ok) {
        server.sql(&database, &line);
        println!("done");
    }
}

fn serve_bucket(url: &str, variables: &[(&str, String)]) {
    let words: Vec<_> = variables.iter().map(|(name, value)| format!("{name}={value}")).collect();
    serve(&format!("{url} {}", words.join(" ")));
}

fn serve(url: &str) {
    println!("{url}");
    // A failed read ends the wait just as well.
    _ = io::copy(&mut io::stdin(), &mut io::sink());
}
