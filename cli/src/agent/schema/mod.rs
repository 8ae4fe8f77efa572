//! `dq schema`: the fullest view that fits the budget.

mod lines;
mod overview;
mod terms;
mod types;
mod values;

use dq_api::ErrorCode;
use dq_api::schema::{SchemaReply, SchemaRequest, TypeAliases};
use dq_api::text::{escape_controls, shorten};
use serde::Serialize;

use self::values::TableValues;
use super::args::{SchemaArgs, TextOrJson};
use super::budget::Budget;
use super::{client, counted, stdout};
use crate::client::env_var;
use crate::output::{CommandError, notice};

const MASK_LEGEND: &str = "masked(D): text pseudonyms such as D_500b39d25caa8822. Count, group, \
                           filter and join on them within one D. Quote them whole: your user can \
                           reveal them";
const MAX_NOTICE_BYTES: usize = 300;
const NARROWING_HINT: &str = "narrow it with `dq schema TABLE...` or --search WORD";
/// A longer listing gives only the names of its empty tables.
const MAX_TABLES_WITH_EMPTY: usize = 100;

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    listing: &'a SchemaReply,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    values: &'a [TableValues],
}

pub async fn run(args: SchemaArgs) -> Result<(), CommandError> {
    let request = SchemaRequest {
        tables: args.tables,
        search: args.search,
        samples: args.values,
        source: args.target.source(),
        role: args.target.role(),
        session: env_var("DQ_SESSION"),
    };
    let client = client()?;
    let mut reply = client.schema(&request).await.map_err(values::if_too_old)?;
    let values = &values::read(&client, &request, &mut reply, args.reason).await?;
    let aliases = std::mem::take(&mut reply.type_aliases);
    let budget = Budget::new(args.full);
    let (output, remark) = match args.format {
        Some(TextOrJson::Json) => (stdout::json_line(&Json { listing: &reply, values })?, None),
        Some(TextOrJson::Text) | None => describe(&reply, values, &request, &aliases, budget),
    };
    if !budget.fits(&output) {
        let message = format!("the schema is over {budget}, and JSON is never cut unasked");
        let hint = format!("{NARROWING_HINT}, or add --full and redirect it to a file");
        return Err(ErrorCode::TooLarge.because(message).with_hint(hint).into());
    }
    stdout::print(output.as_bytes())?;
    remark.inspect(|remark| notice(remark));
    if !reply.unlisted_catalogs.is_empty() {
        let names = reply.unlisted_catalogs.join(", ");
        notice(&format!(
            "left out, because they did not answer: the catalogs {}",
            shorten(&names, MAX_NOTICE_BYTES)
        ));
    }
    if reply.terms_incomplete {
        notice("some terms are left out, because the database is slow; try again later");
    }
    Ok(())
}

/// Returns the schema as text, and a notice about anything that was left out.
fn describe(
    reply: &SchemaReply,
    values: &[TableValues],
    request: &SchemaRequest,
    aliases: &TypeAliases,
    budget: Budget,
) -> (String, Option<String>) {
    let (tables, search) = (&reply.tables, request.search.as_deref());
    let page = |body: Vec<String>| -> String {
        let has_mask = tables.iter().flat_map(|it| &it.columns).any(|it| it.mask.is_some());
        let legend = has_mask.then(|| MASK_LEGEND.into());
        let lines = std::iter::once(heading(reply, request)).chain(legend);
        let lines = lines.chain(terms::lines(reply, budget)).chain(body);
        lines.map(|line| format!("{}\n", escape_controls(&line))).collect()
    };
    let listing =
        || page(tables.iter().map(|table| lines::summary(table, search, aliases)).collect());
    if tables.is_empty() {
        if !reply.terms.is_empty() && (search.is_some() || !request.tables.is_empty()) {
            let is_cut = !budget.fits(listing());
            let remark = is_cut.then(|| format!("the term is cut at {budget}; use --full"));
            return (budget.truncate(listing()), remark);
        }
        let remark = match search {
            Some(_) => "nothing matches; try a shorter word, or `dq schema` for every table",
            None => "this role may read no table",
        };
        return (budget.truncate(listing()), Some(remark.into()));
    }
    let count = counted(tables.len(), "table");
    if !request.tables.is_empty() {
        let details =
            |table| lines::details(table, aliases, values.iter().find(|it| it.is_of(table)));
        let details = page(tables.iter().flat_map(details).collect());
        if budget.fits(&details) {
            return (details, None);
        }
        let fewer = if tables.len() > 1 { "name fewer, or " } else { "" };
        let remark = format!("the details of {count} are cut to fit {budget}; {fewer}use --full");
        let shorter = if values.is_empty() { listing() } else { details };
        return (budget.minus_notice().truncate(shorter), Some(remark));
    }
    let listing = listing();
    if budget.fits(&listing) && tables.len() <= MAX_TABLES_WITH_EMPTY {
        return (listing, None);
    }
    let (others, empty) = overview::set_empty_apart(tables);
    let summaries = others.iter().map(|table| lines::summary(table, search, aliases));
    let listing = page(summaries.chain(empty.clone()).collect());
    if budget.fits(&listing) {
        return (listing, None);
    }
    let sizes = (!others.is_empty()).then(|| overview::names_and_rows(&others));
    let sizes = page(sizes.into_iter().chain(empty).collect());
    if budget.minus_notice().fits(&sizes) {
        let remark = format!("{count}, so only names and ~rows fit {budget}; {NARROWING_HINT}");
        return (sizes, Some(remark));
    }
    let names = page(vec![overview::names(tables)]);
    if budget.minus_notice().fits(&names) {
        return (names, Some(format!("{count}, so only names fit {budget}; {NARROWING_HINT}")));
    }
    let counts = budget.truncate(page(overview::counts(tables)));
    (counts, Some(format!("{count}, so only counts fit {budget}; {NARROWING_HINT}")))
}

/// The first line. The source's description is left out when tables are named or searched, since
/// the caller has already seen it.
fn heading(reply: &SchemaReply, request: &SchemaRequest) -> String {
    let is_whole = request.tables.is_empty() && request.search.is_none();
    let mut heading = reply.dialect.to_string();
    if !reply.other_sources.is_empty() {
        let others: Vec<_> =
            reply.other_sources.iter().map(|it| format!("--source {it}")).collect();
        heading += &format!(", source {} (others: {})", reply.source, others.join(", "));
    }
    match &reply.description {
        Some(description) if is_whole => format!("{heading} -- {description}"),
        _ => heading,
    }
}
