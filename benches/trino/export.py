"""Writes a query's result as CSV, with Trino's client at its fastest: it converts no value."""

import csv
import sys

import trino

port, password, sql, certificate, file = sys.argv[1:]
connection = trino.dbapi.connect(
    host="localhost",
    port=int(port),
    http_scheme="https",
    verify=certificate,
    user="lister",
    auth=trino.auth.BasicAuthentication("lister", password),
    legacy_primitive_types=True,
)
cursor = connection.cursor()
cursor.execute(sql)
with open(file, "w", newline="") as output:
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(column[0] for column in cursor.description)
    while rows := cursor.fetchmany(10_000):
        writer.writerows(rows)
