//! What a statement in the log means for the tables.

use super::tokens::{Token, Tokens};
use crate::source::TableId;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Statement {
    Begin,
    Commit,
    Rollback,
    Savepoint(String),
    RollbackTo(String),
    /// These three have the XA transaction's id.
    XaEnd(String),
    XaCommit(String),
    XaRollback(String),
    /// It changed rows, which the log lacks.
    Dml,
    /// Anything else, which mostly has no effect.
    Other(Vec<Effect>),
}

/// What a transaction did besides its row events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Created(TableId),
    Truncated(TableId),
    /// Its rows are as they were.
    Altered(TableId),
    Rewritten(TableId),
    SchemaDropped(String),
    /// It may have changed any table.
    Unknown,
}

/// The settings that a statement ran under.
#[derive(Clone, Copy, Debug)]
pub(super) struct Context<'a> {
    pub(super) database: &'a str,
    pub(super) sql_mode: u64,
    pub(super) folds_names: bool,
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    context: Context<'a>,
}

impl Statement {
    pub(super) fn parse(sql: &str, context: Context) -> Self {
        let mut parser = Parser { tokens: Tokens::new(sql, context.sql_mode), context };
        parser.statement().unwrap_or_else(|| Self::Other(vec![Effect::Unknown]))
    }
}

impl Parser<'_> {
    /// None if it is about tables whose names we cannot make out.
    fn statement(&mut self) -> Option<Statement> {
        while self.tokens.eat("SET") && self.tokens.eat("STATEMENT") {
            self.tokens.find(|token| token.is("FOR"))?;
        }
        let verb = match self.tokens.next() {
            Some(Token::Word(verb)) => verb.to_ascii_uppercase(),
            _ => String::new(),
        };
        Some(match verb.as_str() {
            "BEGIN" => Statement::Begin,
            "COMMIT" => Statement::Commit,
            "ROLLBACK" if self.tokens.eat("TO") => Statement::RollbackTo(self.savepoint()?),
            "ROLLBACK" => Statement::Rollback,
            "SAVEPOINT" => Statement::Savepoint(self.savepoint()?),
            "XA" => {
                let (step, id) = (self.tokens.next()?, self.tokens.rest().to_ascii_lowercase());
                match step.name()?.to_ascii_uppercase().as_str() {
                    "START" | "BEGIN" => Statement::Begin,
                    "END" => Statement::XaEnd(id),
                    "COMMIT" if id.ends_with("one phase") => Statement::Commit,
                    "COMMIT" => Statement::XaCommit(id),
                    "ROLLBACK" => Statement::XaRollback(id),
                    _ => return None,
                }
            }
            "INSERT" | "REPLACE" | "UPDATE" | "DELETE" if self.is_housekeeping() => {
                Statement::Other(Vec::new())
            }
            "INSERT" | "REPLACE" | "UPDATE" | "DELETE" | "LOAD" | "SELECT" | "WITH" | "DO" => {
                Statement::Dml
            }
            _ => Statement::Other(self.effects(&verb)?),
        })
    }

    /// Whether it writes one of the server's own tables, as the heartbeats of hosted servers do.
    fn is_housekeeping(&mut self) -> bool {
        self.tokens.skip_all("LOW_PRIORITY IGNORE INTO FROM");
        self.table().is_some_and(|table| table.schema == "mysql")
            && (self.tokens.eat("SET VALUES WHERE") || self.tokens.eat_sign('('))
    }

    fn effects(&mut self, verb: &str) -> Option<Vec<Effect>> {
        if verb == "TRUNCATE" {
            self.tokens.eat("TABLE");
            return Some(vec![Effect::Truncated(self.table()?)]);
        }
        let replaces = verb == "CREATE" && self.tokens.eat("OR") && self.tokens.eat("REPLACE");
        self.tokens.skip_all("ONLINE OFFLINE NO_WRITE_TO_BINLOG LOCAL UNIQUE FULLTEXT SPATIAL");
        let drops_rows = self.tokens.eat("IGNORE");
        let is_table = self.tokens.eat("TABLE TABLES");
        let is_schema = !is_table && self.tokens.eat("DATABASE SCHEMA");
        self.skip_condition();
        Some(match verb {
            "DROP" | "CREATE" if is_schema && (replaces || verb == "DROP") => {
                vec![Effect::SchemaDropped(self.name()?)]
            }
            "CREATE" | "DROP" if !is_table && self.tokens.eat("INDEX") => {
                self.tokens.find(|token| token.is("ON"))?;
                vec![Effect::Altered(self.table()?)]
            }
            "CREATE" if is_table => {
                let table = self.table()?;
                // In a row log, the rows of CREATE TABLE … SELECT come as events in its place.
                let is_filled = replaces || self.tokens.any(|token| token.is("SELECT"));
                vec![if is_filled { Effect::Rewritten(table) } else { Effect::Created(table) }]
            }
            "DROP" | "RENAME" | "REPAIR" if is_table => {
                let mut effects = vec![Effect::Rewritten(self.table()?)];
                while self.tokens.any(|token| token == Token::Sign(',') || token.is("TO")) {
                    effects.push(Effect::Rewritten(self.table()?));
                }
                effects
            }
            "ALTER" if is_table => self.alter(drops_rows)?,
            "IMPORT" if is_table => return None,
            _ => Vec::new(),
        })
    }

    fn alter(&mut self, mut changes_rows: bool) -> Option<Vec<Effect>> {
        let (table, mut effects) = (self.table()?, Vec::new());
        let (mut clause, mut depth) = (Vec::new(), 0);
        while let Some(token) = self.tokens.next() {
            depth += i32::from(token == Token::Sign('(')) - i32::from(token == Token::Sign(')'));
            if depth == 0 && token == Token::Sign(',') {
                changes_rows |= !keeps_rows(&std::mem::take(&mut clause));
                continue;
            }
            // The table's new name, or the other side of an exchange with a partition.
            let renames = token.is("RENAME") && !self.tokens.clone().eat("COLUMN INDEX KEY");
            if depth == 0 && (renames || token.is("TABLE")) {
                _ = self.tokens.eat("TO AS") || self.tokens.eat_sign('=');
                effects.push(Effect::Rewritten(self.table()?));
                changes_rows = true;
            }
            clause.push(token);
        }
        changes_rows |= !keeps_rows(&clause);
        effects.push(if changes_rows { Effect::Rewritten(table) } else { Effect::Altered(table) });
        Some(effects)
    }

    fn skip_condition(&mut self) {
        if self.tokens.eat("IF") {
            self.tokens.skip_all("NOT EXISTS");
        }
    }

    fn table(&mut self) -> Option<TableId> {
        self.tokens.eat_sign('.');
        let first = self.name()?;
        Some(match self.tokens.eat_sign('.') {
            true => TableId::new(first, self.name()?),
            false => TableId::new(self.fold(self.context.database), first),
        })
    }

    fn name(&mut self) -> Option<String> {
        self.tokens.next()?.name().map(|name| self.fold(name))
    }

    fn fold(&self, name: &str) -> String {
        if self.context.folds_names { name.to_lowercase() } else { name.to_owned() }
    }

    fn savepoint(&mut self) -> Option<String> {
        Some(self.tokens.by_ref().last()?.name()?.to_lowercase())
    }
}

/// Whether a clause of ALTER TABLE is known to leave every row as it was.
fn keeps_rows(clause: &[Token]) -> bool {
    const INDEXES: &str = "INDEX KEY UNIQUE FULLTEXT SPATIAL FOREIGN CHECK CONSTRAINT";
    const HARMLESS: &str = "ALGORITHM LOCK FORCE ALTER COMMENT AUTO_INCREMENT ROW_FORMAT DEFAULT \
        CHARACTER CHARSET COLLATE KEY_BLOCK_SIZE STATS_PERSISTENT STATS_AUTO_RECALC ENABLE DISABLE \
        STATS_SAMPLE_PAGES ANALYZE OPTIMIZE REBUILD COALESCE REORGANIZE REMOVE PARTITION ENGINE";
    const FILLING: &str = "NOT AS AUTO_INCREMENT SERIAL PRIMARY TIMESTAMP SYSTEM";
    let has = |keywords| clause.iter().any(|token| token.is(keywords));
    match clause {
        [] => true,
        // Rows are dropped if the new partitions do not list their values.
        _ if has("REORGANIZE") && has("IN") => false,
        _ if has("ENGINE") && !has("InnoDB") => false,
        [verb, what, ..] if verb.is("ADD") && what.is("PARTITION") => true,
        [verb, what, ..] if verb.is("ADD DROP RENAME") && what.is(INDEXES) => !has("PRIMARY"),
        [verb, ..] if verb.is("ADD") => {
            let has_value = |pair: &[Token]| pair[0].is("DEFAULT") && !pair[1].is("NULL");
            !has(FILLING) && !clause.windows(2).any(has_value)
        }
        [verb, ..] => verb.is(HARMLESS),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(sql: &str, sql_mode: u64) -> String {
        let context = Context { database: "d", sql_mode, folds_names: false };
        let describe = |effect: &Effect| match effect {
            Effect::Created(table) => format!("created {table}"),
            Effect::Truncated(table) => format!("truncated {table}"),
            Effect::Altered(table) => format!("altered {table}"),
            Effect::Rewritten(table) => format!("rewritten {table}"),
            other => format!("{other:?}"),
        };
        match Statement::parse(sql, context) {
            Statement::Other(all) => all.iter().map(describe).collect::<Vec<_>>().join(", "),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn names_are_found_among_comments_and_quotes() {
        for (sql, expected) in [
            ("truncate t", "truncated d.t"),
            ("TRUNCATE online.t", "truncated online.t"),
            ("/* a */ TRUNCATE -- b\n TABLE # c\n `x``y` . é$1", "truncated x`y.é$1"),
            ("/*!40000 TRUNCATE */ /*M!100100 TABLE t*/", "truncated d.t"),
            ("SET STATEMENT a='FOR' FOR TRUNCATE t", "truncated d.t"),
            ("DROP TABLE IF EXISTS `a`,e.b /* generated */", "rewritten d.a, rewritten e.b"),
            ("DROP /*!40005 TEMPORARY */ TABLE IF EXISTS t", ""),
            ("rename /* gh-ost */ table t to _t_del", "rewritten d.t, rewritten d._t_del"),
            ("CREATE TABLE IF NOT EXISTS t (a int COMMENT 'it\\'s SELECT')", "created d.t"),
            ("CREATE OR REPLACE TABLE t (a int)", "rewritten d.t"),
            ("CREATE UNIQUE INDEX i ON t (a)", "altered d.t"),
            ("DROP SCHEMA IF EXISTS e", "SchemaDropped(\"e\")"),
            ("CREATE DEFINER=`a`@`%` TRIGGER x AFTER INSERT ON t FOR EACH ROW DELETE FROM u", ""),
            ("TRUNCATE 'what'", "Unknown"),
            ("INSERT INTO mysql.rds_heartbeat2(id, value) values (1, 2)", ""),
            ("UPDATE mysql.a, t SET t.b = 1", "Dml"),
            ("ROLLBACK TO `Sp`", "RollbackTo(\"sp\")"),
        ] {
            assert_eq!(parse(sql, 0), expected, "{sql}");
        }
        assert_eq!(parse(r#"TRUNCATE "a\"."b""c""#, 4), r#"truncated a\.b"c"#);
    }

    #[test]
    fn an_alter_rewrites_unless_every_clause_is_known_not_to() {
        for clauses in [
            "ADD c int, ADD COLUMN e decimal(3,1) DEFAULT NULL AFTER a, ALGORITHM=INSTANT",
            "ADD UNIQUE KEY (a, b), DROP INDEX i, RENAME KEY j TO k",
            "ALTER COLUMN a SET DEFAULT 5, COMMENT 'DROP, TABLE'",
            "ENGINE=InnoDB",
            "ADD PARTITION (PARTITION p VALUES LESS THAN (5))",
        ] {
            assert_eq!(parse(&format!("ALTER TABLE t {clauses}"), 0), "altered d.t", "{clauses}");
        }
        for clauses in [
            "ADD c int DEFAULT 7",
            "ADD c int, ADD e int NOT NULL",
            "ADD (c int, e int AS (a + 1))",
            "DROP c",
            "MODIFY c enum('b','a')",
            "RENAME COLUMN a TO b",
            "CONVERT TO CHARACTER SET latin1",
            "DROP PARTITION p0, p1",
            "TRUNCATE PARTITION ALL",
            "COMMENT 'x' ENGINE=BLACKHOLE",
            "IMPORT TABLESPACE",
            "REORGANIZE PARTITION p INTO (PARTITION q VALUES IN (1))",
        ] {
            assert_eq!(parse(&format!("ALTER TABLE t {clauses}"), 0), "rewritten d.t", "{clauses}");
        }
        assert_eq!(parse("ALTER IGNORE TABLE t ADD UNIQUE (a)", 0), "rewritten d.t");
        for clauses in ["EXCHANGE PARTITION p WITH TABLE e.u", "ADD c int, RENAME AS e.u"] {
            assert_eq!(
                parse(&format!("ALTER TABLE t {clauses}"), 0),
                "rewritten e.u, rewritten d.t"
            );
        }
    }
}
