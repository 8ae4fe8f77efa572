//! Moves through the list in both directions. A link names the query at the edge of its page, so the
//! pages stay the same while new queries arrive.

use dq_api::Error;
use dq_api::audit::QueryPage;
use maud::{Markup, html};

use super::filters::{Filters, OLDEST_FIRST};
use crate::store::{Cursor, Order};
use crate::web::console::view;
use crate::web::request;

/// The parameter of a link to older queries, and that of a link to newer ones.
const BEFORE: &str = "cursor";
const AFTER: &str = "after";

pub struct Position {
    /// The direction in which the page is read from `cursor`.
    pub scan_order: Order,
    pub cursor: Option<Cursor>,
    pub shown_order: Order,
}

impl Position {
    pub fn of(filters: &Filters) -> Result<Self, Error> {
        let is_oldest_first = filters.get(OLDEST_FIRST) == "true";
        let shown_order = if is_oldest_first { Order::OldestFirst } else { Order::NewestFirst };
        let (scan_order, cursor) = match (filters.get(BEFORE), filters.get(AFTER)) {
            ("", "") => (shown_order, None),
            ("", after) => (Order::OldestFirst, Some(request::cursor(after)?)),
            (before, _) => (Order::NewestFirst, Some(request::cursor(before)?)),
        };
        Ok(Self { scan_order, cursor, shown_order })
    }

    pub fn order_links(&self, filters: &Filters) -> Markup {
        let orders = [
            (Order::NewestFirst, "", "Newest first"),
            (Order::OldestFirst, "true", "Oldest first"),
        ];
        html! {
            nav.ranges aria-label="Order" {
                @for (order, value, name) in orders {
                    a href=(filters.link("queries", &[(OLDEST_FIRST, value)]))
                        aria-current=[(order == self.shown_order).then_some("true")] { (name) }
                }
            }
        }
    }

    /// The newest page links to newer queries too, because they may arrive while it is being read.
    pub fn pager(&self, page: &QueryPage, filters: &Filters) -> Markup {
        let ends = [page.queries.first(), page.queries.last()].map(|query| query.map(Cursor::at));
        let ([first, last], has_more) = (ends, page.next.is_some());
        let back = |order| self.cursor.map(|from| first.unwrap_or(from.including(order)));
        let (older, newer, is_newest) = match self.scan_order {
            Order::NewestFirst => (
                last.filter(|_| has_more),
                back(Order::OldestFirst).or(first),
                self.cursor.is_none(),
            ),
            Order::OldestFirst => (back(Order::NewestFirst), last, !has_more),
        };
        let link = |name, at: Cursor| filters.link("queries", &[(name, &at.to_string())]);
        let older = ("Older", older.map(|at| link(BEFORE, at)));
        let newer = ("Newer", newer.map(|at| link(AFTER, at)));
        let place = match (is_newest, page.queries.is_empty()) {
            (true, true) => "Reload this page to see queries as they arrive.",
            (true, false) => "These are the newest so far.",
            (false, _) => "",
        };
        match self.shown_order {
            Order::NewestFirst => view::pager(newer, place, older),
            Order::OldestFirst => view::pager(older, place, newer),
        }
    }
}
