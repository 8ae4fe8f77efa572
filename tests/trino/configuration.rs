use crate::support::app::Setup;

#[tokio::test]
async fn what_dq_cannot_enforce_is_refused_with_trinos_own_feature() {
    let role = "[sources.shop.roles.analyst]";
    let reveal = "[sources.shop.reveal]\nwho = [{ issuer = 'test', group = 'g' }]";
    for (config, key, feature) in [
        (format!("{role}\nmasks = {{ 'a.b' = 'email' }}"), "masks", "column `mask`"),
        (format!("{role}\nhidden_columns = ['a.b']"), "hidden_columns", "\"allow\": false"),
        (format!("{role}\ntables = ['a']"), "tables", "access rules"),
        (format!("{role}\nlimits.max_cost = 5"), "max_cost", "query.max-scan-physical-bytes"),
        (format!("{role}\nuser = 'a:b'"), "user", "colon"),
        (format!("row_security = true\n{role}"), "row_security", "row `filter`"),
        (format!("allow_functions = ['f']\n{role}"), "allow_functions", "access rules"),
        (format!("{role}\n{reveal}\nuser = 'r'"), "reveal", "column `mask`"),
        (format!("{role}\n{reveal}"), "reveal", "column `mask`"),
    ] {
        let setup = Setup::new().source("shop", "trino://localhost:1/lake").config(&config);
        setup.write_config();
        setup.proxy(&["init"]).await;
        let ran = setup.proxy(&["serve"]).await;
        ran.ends_with(1, feature);
        ran.ends_with(1, key);
    }
}
