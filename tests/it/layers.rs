//! Imports run one way, as the tables of `docs/architecture.md` say.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

type ModulePath = Vec<String>;

/// For each folder that has a table, its parts in order, each with the parts that it may use.
fn allowed() -> BTreeMap<ModulePath, BTreeMap<String, BTreeSet<String>>> {
    let quoted = Regex::new(r"`(\w+)(?:/|\.rs)?`").unwrap();
    let names = |cell: &str| quoted.captures_iter(cell).map(|it| it[1].to_owned()).collect::<BTreeSet<_>>();
    let mut tables = BTreeMap::new();
    for table in include_str!("../../docs/architecture.md").split("\n\n").filter(|it| it.starts_with("| `src/")) {
        let folder = table.split('`').nth(1).unwrap().split_terminator('/').skip(1).map(str::to_owned).collect();
        let mut parts = BTreeMap::new();
        for row in table.lines().skip(2) {
            let cells: Vec<_> = row.split('|').collect();
            let above: BTreeSet<String> = parts.keys().cloned().collect();
            let uses = if cells.len() < 5 || cells[3].contains("the above") { above.clone() } else { names(cells[3]) };
            assert!(uses.is_subset(&above), "{row} uses a part that is not above it");
            for part in names(cells[1]) {
                parts.insert(part, &uses | &names(cells[1]));
            }
        }
        tables.insert(folder, parts);
    }
    tables
}

/// Every path in the text. `a::{b, c::d}` gives `a::b` and `a::c::d`.
fn paths(text: &str) -> Vec<ModulePath> {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)([a-z_]+(?:::\w+)*)(?:::\{([\w\s:,{}]*)\};)?").unwrap());
    static ITEM: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\w+(::\w+)*").unwrap());
    let split = |path: &str| path.split("::").map(str::to_owned).collect();
    let mut found = Vec::new();
    let starts = ["use ", "crate::", "super::"].into_iter().flat_map(|word| text.match_indices(word));
    for (at, word) in starts.filter(|(at, _)| !text[..*at].ends_with("::")) {
        let Some(it) = PATH.captures(&text[at + if word == "use " { word.len() } else { 0 }..]) else { continue };
        match it.get(2) {
            Some(list) => {
                found.extend(ITEM.find_iter(list.as_str()).map(|item| split(&format!("{}::{}", &it[1], item.as_str()))))
            }
            None => found.push(split(&it[1])),
        }
    }
    found
}

/// The part of `folder` that defines `name`, be it a module, a re-export, or an item of the folder's own file.
fn part_with(source: &Path, folder: &[String], name: &str) -> String {
    let directory = source.join(folder.join("/"));
    let is_part = |name: &str| directory.join(name).is_dir() || directory.join(format!("{name}.rs")).exists();
    if is_part(name) {
        return name.to_owned();
    }
    let own = if folder.is_empty() { "lib" } else { "mod" };
    let text = std::fs::read_to_string(directory.join(format!("{own}.rs"))).unwrap();
    let imports = paths(&text).into_iter();
    let mut exported = imports.filter(|path| is_part(&path[0]) && path.last().is_some_and(|last| last == name));
    exported.next().map_or(own.to_owned(), |path| path[0].clone())
}

#[test]
fn imports_run_one_way() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let tables = allowed();
    assert_eq!(tables.keys().map(|folder| folder.join("/")).collect::<Vec<_>>(), ["", "engine", "objective", "server"]);
    let mut wrong = BTreeSet::new();
    for file in glob::glob(&format!("{}/**/*.rs", source.display())).unwrap().map(Result::unwrap) {
        let relative = file.strip_prefix(&source).unwrap().with_extension("");
        let place: ModulePath = relative.iter().map(|it| it.to_str().unwrap().to_owned()).collect();
        let module = place.strip_suffix(&["mod".to_owned()]).unwrap_or(&place);
        let text = std::fs::read_to_string(&file).unwrap();
        for path in paths(text.split("#[cfg(test)]").next().unwrap())
            .into_iter()
            .filter(|path| path[0] == "crate" || path[0] == "super")
        {
            let ups = path.iter().take_while(|it| *it == "super").count();
            let target =
                if ups > 0 { [&module[..module.len() - ups], &path[ups..]].concat() } else { path[1..].to_vec() };
            let shared = place.iter().zip(&target).take_while(|(a, b)| a == b).count().min(place.len() - 1);
            let (Some(parts), Some(name)) = (tables.get(&place[..shared]), target.get(shared)) else { continue };
            let used = part_with(&source, &place[..shared], name);
            if !parts.get(&place[shared]).is_some_and(|uses| uses.contains(&used)) {
                wrong.insert(format!("{} uses {used} ({name})", relative.display()));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn no_folder_has_much_more_than_a_dozen_files() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut counts = BTreeMap::<_, usize>::new();
    for file in glob::glob(&format!("{}/**/*.rs", source.display())).unwrap().map(Result::unwrap) {
        *counts.entry(file.parent().unwrap().to_owned()).or_default() += 1;
    }
    counts.retain(|_, files| *files > 14);
    assert!(counts.is_empty(), "{counts:?}");
}
