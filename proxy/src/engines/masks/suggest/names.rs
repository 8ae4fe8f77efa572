//! Guesses from a column's name and type whether it holds personal data or a secret.
//!
//! The end of a name says what the column holds, and the words before it only say whose. So
//! `billing_email` holds an email, and `email_verified` and `ip_count` hold none.

use dq_api::schema::TableColumn;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// With the domain to mask it in.
    Personal(&'static str),
    Secret,
}

/// What a kind's values can be stored as, beside text.
#[derive(Clone, Copy, PartialEq)]
enum Storage {
    Text,
    Number,
    Time,
}

use Kind::{Personal, Secret};
use Storage::{Number, Text, Time};

/// Endings of names, without their separators. One that starts with `^` must be the whole name.
const ENDINGS: &[(Kind, Storage, &str)] = &[
    (
        Secret,
        Text,
        "password passwd passphrase pwd pw ^pass passhash passwordhash pwhash salt secret \
        token apikey secretkey privatekey accesskey signingkey encryptionkey licensekey sessionkey \
        credential credentials otp totp recoverycode recoverycodes backupcodes securityanswer",
    ),
    (Secret, Number, "cvv cvc ^pin pincode securitycode"),
    (
        Personal("email"),
        Text,
        "email emails mail emailaddress emailaddr mailaddress ^sender ^recipient",
    ),
    (
        Personal("phone"),
        Number,
        "phone telephone tel ^mobile mobilenumber mobileno mob ^cell cellphone \
        mobilephone homephone workphone fax msisdn phonenumber phoneno contactnumber contactno",
    ),
    (Personal("first_name"), Text, "firstname givenname forename fname middlename"),
    (Personal("last_name"), Text, "lastname surname familyname lname maidenname"),
    (Personal("name"), Text, "fullname realname legalname nickname cardholder accountholder"),
    (Personal("username"), Text, "username ^login loginname screenname"),
    (Personal("ip"), Number, "ip ipaddress ipaddr ipv remoteaddr"),
    (Personal("device"), Text, "macaddress macaddr imei"),
    (Personal("address"), Text, "address addr street streetaddress streetname addressline"),
    (Personal("postcode"), Number, "postcode postalcode zip zipcode"),
    (Personal("birth_date"), Time, "birthdate birthday dateofbirth dob birthdt born bornon"),
    (
        Personal("card"),
        Number,
        "^card cardnumber cardno cardnum creditcard debitcard ccnumber ccnum ^pan",
    ),
    (Personal("bank_account"), Number, "iban bankaccount accountnumber accountno acctno acctnum"),
    (
        Personal("national_id"),
        Number,
        "ssn socialsecurity nationalid nino taxid passport \
        driverslicense driverlicense drivinglicence",
    ),
];
/// These can follow the ending without changing what the column holds.
const QUALIFIERS: &str = "number num no nr line hash hashed digest encrypted enc plain raw normalized \
    normalised lower canonical home work office mobile primary secondary alt old new e v md sha";
/// A name that starts with one of these is a flag or a count.
const NOT_VALUES: &str = "is has can allow use show send notify num count total";
/// The `name` of one of these is a person's.
const PEOPLE: &str = "customer cust client user member employee emp staff person people contact \
    patient student teacher subscriber guest applicant candidate driver passenger buyer holder \
    recipient sender billing shipping lead";

pub fn kind_of(table: &str, column: &TableColumn) -> Option<Kind> {
    let mut name = words(&column.name);
    let storage = storage(column)?;
    if name.len() > 1 && is_among(NOT_VALUES, &name[0]) {
        return None;
    }
    loop {
        if let Some(kind) = by_ending(&name, storage) {
            return Some(kind);
        }
        if name.pop_if(|last| is_among(QUALIFIERS, last)).is_none() {
            break;
        }
    }
    let owner = match name.as_slice() {
        [last] if last == "name" => words(table).pop(),
        [.., owner, last] if last == "name" && owner == "display" => words(table).pop(),
        [.., owner, last] if last == "name" => Some(owner.clone()),
        _ => None,
    };
    let is_person = |word: String| is_among(PEOPLE, word.trim_end_matches('s'));
    match column.type_name.to_lowercase().as_str() {
        "inet" => Some(Personal("ip")),
        "macaddr" => Some(Personal("device")),
        _ => (storage == Text && owner.is_some_and(is_person)).then_some(Personal("name")),
    }
}

/// The longest ending decides, so that `ip_address` is no postal address.
fn by_ending(name: &[String], storage: Storage) -> Option<Kind> {
    let (kind, other_storage, _) = (0..name.len()).find_map(|start| {
        let ending = name[start..].concat();
        let whole = if start == 0 { format!("^{ending}") } else { String::new() };
        ENDINGS.iter().find(|(.., list)| is_among(list, &ending) || is_among(list, &whole))
    })?;
    (storage == Text || storage == *other_storage).then_some(*kind)
}

/// `None` for a type with too few values, or with fractions.
fn storage(column: &TableColumn) -> Option<Storage> {
    let first_word = words(&column.type_name).into_iter().next().unwrap_or_default();
    let is = |types| is_among(types, &first_word);
    if !column.values.is_empty() || is("bool boolean bit tinyint real float double money enum") {
        None
    } else if is("int integer smallint mediumint bigint numeric decimal") {
        Some(Number)
    } else if is("date datetime time timestamp timestamptz interval") {
        Some(Time)
    } else {
        Some(Text)
    }
}

/// Splits `snake_case` and `camelCase` into words in lower case, and drops digits.
fn words(name: &str) -> Vec<String> {
    let letters: Vec<char> = name.chars().collect();
    let mut spaced = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let is_lower = |at: usize| letters.get(at).is_some_and(|it| it.is_lowercase());
        if letter.is_uppercase() && (is_lower(at.wrapping_sub(1)) || is_lower(at + 1)) {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
    }
    spaced
        .split(|it: char| !it.is_alphabetic())
        .filter(|it| !it.is_empty())
        .map(Into::into)
        .collect()
}

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}
