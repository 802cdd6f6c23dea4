//! `penstock setup`: the topics, the tables and the rights that a configuration needs.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use penstock_cluster::database::{self, TablesPlan};
use penstock_cluster::setup::{self, Acl, Request, TopicPlan};
use penstock_config::ProcessorConfig;
use serde_json::json;

use super::report;
use crate::options::Target;
use crate::table::{self, Table, or_dash, print_escaped};

#[derive(Args)]
pub struct Options {
    /// Create the topics and tables that are missing; none that exists is changed
    #[arg(long)]
    apply: bool,
    /// For new sources and outputs [default: as many as the processor's widest source has, or 6]
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(i32).range(1..=100_000))]
    partitions: Option<i32>,
    /// For all new topics [default: the broker's]
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(i32).range(1..=10_000))]
    replicas: Option<i32>,
    /// Print only the ACLs, as commands; this needs no broker
    #[arg(long, conflicts_with = "apply")]
    acls: bool,
    /// Print only the SQL that creates Penstock's tables; this needs no server
    #[arg(long, conflicts_with_all = ["apply", "acls"])]
    sql: bool,
    /// Let this role use those tables, through their functions alone
    #[arg(long, value_name = "ROLE")]
    database_role: Option<String>,
    /// Whom the ACLs are for
    #[arg(long, value_name = "TYPE:NAME", default_value = "User:penstock")]
    principal: String,
    #[command(flatten)]
    target: Target,
}

pub fn setup(
    Options { apply, partitions, replicas, acls: only_acls, sql, database_role, principal, target }: Options,
) -> Result<()> {
    let config = report::config(&target)?;
    let processors = &config.processors;
    let role = database_role.as_deref();
    if sql {
        return print_sql(processors, role);
    }
    let tables = Vec::from_iter(
        processors.iter().filter(|_| !only_acls).filter_map(|it| database::set_up(it, apply, role)),
    );
    let (acls, request) = (setup::acls(&config), Request { applies: apply, partitions, replicas });
    let topics = if only_acls { Vec::new() } else { setup::topics(&config, &request)? };
    report::print(&target, &json!({"topics": topics, "tables": tables, "acls": acls}), |_| {
        if !only_acls {
            print_topics(&topics);
            print_tables(&tables);
            table::print("\nThe least ACLs for a host:");
        }
        let (brokers, principal) =
            (quoted(&processors[0].connection.brokers[0]), quoted(&principal));
        print_escaped(format!(
            "allow() {{ kafka-acls.sh --bootstrap-server {brokers} --command-config admin.properties --add --allow-principal {principal} \"$@\"; }}"
        ));
        acls.iter().for_each(|acl| print_escaped(command_for(acl)));
    })?;
    let faulty = topics.iter().filter(|plan| !plan.problems.is_empty()).count();
    ensure!(faulty == 0, "{faulty} topic(s) are not as they have to be");
    ensure!(tables.iter().all(|plan| plan.problem.is_none()), "Penstock's tables cannot be used");
    Ok(())
}

fn print_sql(processors: &[ProcessorConfig], role: Option<&str>) -> Result<()> {
    let all = BTreeMap::from_iter(
        processors.iter().filter_map(database::written_by).map(|(_, it)| (&it.schema, it)),
    );
    ensure!(
        !all.is_empty(),
        "no processor writes to a database\n  fix: add a `postgres` table to one"
    );
    all.values().for_each(|tables| {
        table::print(
            tables.definition() + &role.map(|role| tables.grants(role)).unwrap_or_default(),
        )
    });
    Ok(())
}

fn print_tables(plans: &[TablesPlan]) {
    for TablesPlan { processor, schema, state, problem } in plans {
        let hint = if *state == "missing" {
            "; --apply creates them, as does a host that may"
        } else {
            ""
        };
        table::print(format!(
            "\nThe tables for {processor}, in the database's schema {schema}: {state}{hint}"
        ));
        problem.iter().for_each(|problem| print_escaped(format!("FAIL  {problem}")));
    }
}

fn print_topics(topics: &[TopicPlan]) {
    let mut table = Table::new("TOPIC ROLE STATE PARTITIONS SETTINGS");
    for plan in topics {
        let settings =
            Vec::from_iter(plan.settings.iter().map(|(name, value)| format!("{name}={value}")));
        let settings = or_dash((!settings.is_empty()).then(|| settings.join(" ")));
        table.row(&[&plan.topic, &plan.role, &plan.state, &plan.partitions, &settings]);
    }
    table.print("No topics.");
    for plan in topics {
        plan.problems
            .iter()
            .for_each(|problem| print_escaped(format!("FAIL  {} {problem}", plan.topic)));
    }
    let missing = topics.iter().filter(|plan| plan.state == "missing").count();
    if missing > 0 {
        table::print(format!(
            "Run it again with --apply to create the {missing} that are missing."
        ));
    }
}

fn command_for(Acl { resource, name, is_prefix, operations }: &Acl) -> String {
    let operations: String =
        operations.iter().map(|operation| format!(" --operation {operation}")).collect();
    let end = match (is_prefix, &**name) {
        (true, _) => " --resource-pattern-type prefixed",
        (false, "*") => " # EVERY topic, since a pattern has no fixed start",
        _ => "",
    };
    format!("allow{operations} --{resource} {}{end}", quoted(name))
}

/// As one word for a shell.
fn quoted(text: &str) -> String {
    match text.bytes().all(|c| c.is_ascii_alphanumeric() || b"._-:".contains(&c)) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
