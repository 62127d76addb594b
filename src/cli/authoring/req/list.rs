use anyhow::Result;
use serde_json::{Value, json};

use crate::cli::output;
use crate::cli::workspace::Flags;
use crate::objective::{Matchers, Ownership};
use crate::requirement::{Index, Type};
use crate::stage;
use crate::text::printable;

#[derive(clap::Args)]
pub struct Arguments {
    /// Only this type: F, NFR, DATA or BR
    #[arg(long = "type", value_name = "TYPE", value_parser = super::kind)]
    kind: Option<Type>,
    /// Only this domain
    #[arg(long)]
    domain: Option<String>,
    /// Only this status
    #[arg(long, value_parser = ["draft", "approved", "implemented", "validated", "deprecated"], ignore_case = true)]
    status: Option<String>,
    /// Only what these matchers pick, such as '{owner="payments"}'
    #[arg(long = "match", value_name = "MATCHERS")]
    matchers: Option<Matchers>,
    /// Include the archive
    #[arg(long)]
    all: bool,
}

pub fn run(Arguments { kind, domain, status, matchers, all }: &Arguments, flags: &Flags) -> Result<()> {
    let workspace = flags.workspace()?;
    let catalog = workspace.catalog()?;
    let index = Index::read(&workspace.requirements);
    let with_archive = *all || status.as_ref().is_some_and(|it| it.eq_ignore_ascii_case("deprecated"));
    let mut entries = Vec::new();
    for file in catalog.files.iter().chain(catalog.archived.iter().filter(|_| with_archive)) {
        let Some(key) = file.key() else {
            output::complain(&format!(
                "warning: {} has no readable id; `homeostat check` says why",
                file.path.display()
            ));
            continue;
        };
        let Ownership { labels, urls } = Ownership::of(file);
        let is_wanted = kind.is_none_or(|it| it == key.kind())
            && domain.as_ref().is_none_or(|it| it.eq_ignore_ascii_case(key.domain()))
            && status.as_ref().is_none_or(|it| file.has_status(it))
            && matchers.as_ref().is_none_or(|it| it.0.matches(&labels));
        if is_wanted {
            let mut entry = index.entry(file);
            entry["id"] = json!(key);
            entry["file"] = json!(file.path);
            entry["aliases"] = json!(file.aliases());
            entry["labels"] = json!(labels);
            entry["links"] = json!(urls);
            entries.push(entry);
        }
    }
    entries.sort_by_key(|entry| entry["id"].to_string());
    let cell = |value: &Value| {
        printable(&value.as_str().map_or(value.as_u64().map_or("-".into(), |it| it.to_string()), str::to_owned))
    };
    let rows =
        entries.iter().map(|entry| ["id", "status", "priority", "version", "title"].map(|field| cell(&entry[field])));
    let listing = json!({"requirements": entries});
    output::warn_if_none(&listing["requirements"], matchers.as_ref());
    flags.report(&listing, || output::table(["KEY", "STATUS", "PRIORITY", "VERSION", "TITLE"], rows.collect()))
}

pub fn show(name: &str, flags: &Flags) -> Result<()> {
    let catalog = flags.workspace()?.catalog()?;
    let file = stage::find(&catalog, &catalog.key_named(name)?)?;
    flags.report(&file.value()?, || output::file(&file.path, &file.text))
}
