//! MySQL and MariaDB as sources.

/// Runs each `async fn(Flavor)` on both servers.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn on_mysql() {
                super::$test(rowonce_testbed::Flavor::Mysql).await;
            }

            #[tokio::test]
            async fn on_mariadb() {
                super::$test(rowonce_testbed::Flavor::Mariadb).await;
            }
        }
    )*};
}

mod access;
mod changes;
mod database;
mod positions;
mod snapshots;
mod values;
