//! Uses the console over plain HTTP, keeping cookies and sending forms as a browser would.

use std::collections::BTreeMap;

use reqwest::RequestBuilder;
use reqwest::header::{COOKIE, LOCATION, SET_COOKIE};

use crate::support::actor::{Actor, HTTP, Reply, send};

pub type Fields = BTreeMap<String, String>;

#[derive(Clone)]
pub struct Visitor {
    /// The proxy's URL.
    pub url: String,
    pub cookies: BTreeMap<String, String>,
    pub headers: Vec<(&'static str, String)>,
}

impl Visitor {
    pub fn new(url: &str) -> Self {
        Self { url: url.into(), cookies: BTreeMap::new(), headers: Vec::new() }
    }

    pub async fn signed_in(actor: &Actor) -> Self {
        let mut visitor = Self::new(&actor.url);
        assert_eq!(visitor.paste(&actor.token).await.location(), "./");
        visitor
    }

    pub fn with_header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub async fn paste(&mut self, token: &str) -> Reply {
        self.post("sign-in", &fields(&[("token", token)])).await
    }

    pub async fn get(&mut self, page: &str) -> Reply {
        self.send(HTTP.get(format!("{}/console/{page}", self.url))).await
    }

    pub async fn post(&mut self, page: &str, form: &Fields) -> Reply {
        self.send(HTTP.post(format!("{}/console/{page}", self.url)).form(form)).await
    }

    /// Sends the mapping form on `page`, with `typed` filled in, by its button for `step`.
    pub async fn submit(&mut self, page: &Reply, step: &str, typed: &[(&str, &str)]) -> Reply {
        let mut form = page.fields();
        form.extend(fields(typed));
        form.insert("step".into(), step.into());
        self.post("mapping", &form).await
    }

    async fn send(&mut self, request: RequestBuilder) -> Reply {
        let jar: Vec<_> =
            self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let headers = self.headers.iter();
        let request = headers.fold(request, |request, (name, value)| request.header(*name, value));
        let reply = send(request.header(COOKIE, jar.join("; "))).await;
        for line in reply.cookies() {
            assert!(line.len() <= 4096, "a browser would drop this cookie");
            let (name, value) = line.split(';').next().unwrap().split_once('=').unwrap();
            if line.ends_with("Max-Age=0") {
                self.cookies.remove(name);
            } else {
                self.cookies.insert(name.into(), value.into());
            }
        }
        reply
    }
}

pub fn fields(pairs: &[(&str, &str)]) -> Fields {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

impl Reply {
    pub fn cookies(&self) -> Vec<&str> {
        self.headers.get_all(SET_COOKIE).iter().map(|line| line.to_str().unwrap()).collect()
    }

    #[track_caller]
    pub fn location(&self) -> &str {
        assert_eq!(self.status, 303, "{}", self.words());
        self.headers[LOCATION].to_str().unwrap()
    }

    /// The page's visible text, with single spaces.
    pub fn words(&self) -> String {
        let texts = self.text.split('<').filter_map(|piece| Some(piece.split_once('>')?.1));
        unescape(&texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" "))
    }

    #[track_caller]
    pub fn says(&self, status: u16, words: &str) -> &Self {
        let page = self.words();
        assert!(
            self.status == status && page.contains(words),
            "wanted {status} {words:?}, got {}: {page}",
            self.status
        );
        self
    }

    /// The address of the first link whose text begins with `words`.
    #[track_caller]
    pub fn link(&self, words: &str) -> String {
        let mut links = self.elements("a").filter(|(_, text)| text.starts_with(words));
        links.find_map(|(tag, _)| attribute(tag, "href")).expect("the page has that link")
    }

    /// The names and values of the page's form controls.
    pub fn fields(&self) -> Fields {
        let inputs = self.elements("input").map(|(tag, _)| (tag, attribute(tag, "value")));
        let areas = self.elements("textarea").map(|(tag, text)| (tag, Some(unescape(text))));
        let selects = self.elements("select").map(|(tag, options)| {
            let chosen = options.split('<').find(|option| option.contains("\" selected>"));
            (tag, attribute(chosen.unwrap_or(options), "value"))
        });
        let controls = inputs.chain(areas).chain(selects);
        controls.filter_map(|(tag, value)| Some((attribute(tag, "name")?, value?))).collect()
    }

    /// The attributes and the content of each element called `name`.
    fn elements<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.text.match_indices('<').filter_map(move |(at, _)| {
            let rest = self.text[at + 1..].strip_prefix(name).filter(|it| it.starts_with(' '))?;
            let (tag, rest) = rest.split_once('>')?;
            Some((tag, rest.split(&format!("</{name}>")).next()?))
        })
    }
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    tag.split_once(&format!(" {name}=\""))?.1.split('"').next().map(unescape)
}

fn unescape(html: &str) -> String {
    html.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
}
