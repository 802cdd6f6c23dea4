//! Google's and Confluent's common types. A registry knows them by heart, and serves no text for them.

/// Each file of the package `google.type`, with the files of `google/protobuf` that it needs.
const GOOGLE_TYPES: &[(&str, &[&str], &str)] = &[
    ("calendar_period", &[], "enum CalendarPeriod { CALENDAR_PERIOD_UNSPECIFIED = 0; DAY = 1; WEEK = 2; FORTNIGHT = 3; MONTH = 4; QUARTER = 5; HALF = 6; YEAR = 7; }"),
    ("color", &["wrappers"], "message Color { float red = 1; float green = 2; float blue = 3; google.protobuf.FloatValue alpha = 4; }"),
    ("date", &[], "message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"),
    ("datetime", &["duration"], "message DateTime { int32 year = 1; int32 month = 2; int32 day = 3; int32 hours = 4;
            int32 minutes = 5; int32 seconds = 6; int32 nanos = 7;
            oneof time_offset { google.protobuf.Duration utc_offset = 8; TimeZone time_zone = 9; } }
        message TimeZone { string id = 1; string version = 2; }"),
    ("dayofweek", &[], "enum DayOfWeek { DAY_OF_WEEK_UNSPECIFIED = 0; MONDAY = 1; TUESDAY = 2; WEDNESDAY = 3;
            THURSDAY = 4; FRIDAY = 5; SATURDAY = 6; SUNDAY = 7; }"),
    ("decimal", &[], "message Decimal { string value = 1; }"),
    ("expr", &[], "message Expr { string expression = 1; string title = 2; string description = 3; string location = 4; }"),
    ("fraction", &[], "message Fraction { int64 numerator = 1; int64 denominator = 2; }"),
    ("interval", &["timestamp"], "message Interval { google.protobuf.Timestamp start_time = 1; google.protobuf.Timestamp end_time = 2; }"),
    ("latlng", &[], "message LatLng { double latitude = 1; double longitude = 2; }"),
    ("localized_text", &[], "message LocalizedText { string text = 1; string language_code = 2; }"),
    ("money", &[], "message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }"),
    ("month", &[], "enum Month { MONTH_UNSPECIFIED = 0; JANUARY = 1; FEBRUARY = 2; MARCH = 3; APRIL = 4; MAY = 5;
            JUNE = 6; JULY = 7; AUGUST = 8; SEPTEMBER = 9; OCTOBER = 10; NOVEMBER = 11; DECEMBER = 12; }"),
    ("phone_number", &[], "message PhoneNumber { message ShortCode { string region_code = 1; string number = 2; }
            oneof kind { string e164_number = 1; ShortCode short_code = 2; } string extension = 3; }"),
    ("postal_address", &[], "message PostalAddress { int32 revision = 1; string region_code = 2; string language_code = 3;
            string postal_code = 4; string sorting_code = 5; string administrative_area = 6;
            string locality = 7; string sublocality = 8; repeated string address_lines = 9;
            repeated string recipients = 10; string organization = 11; }"),
    ("quaternion", &[], "message Quaternion { double x = 1; double y = 2; double z = 3; double w = 4; }"),
    ("timeofday", &[], "message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }"),
];

const CONFLUENT_DECIMAL: &str =
    "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }";
const CONFLUENT_META: &str = "
    message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
    extend google.protobuf.FileOptions { Meta file_meta = 1088; }
    extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
    extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
    extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
    extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }";

/// The files of `google/protobuf` come with the compiler.
pub fn text_of(path: &str) -> Option<String> {
    let (package, imports, body) = match path.strip_suffix(".proto")? {
        "confluent/meta" => ("confluent", &["descriptor"][..], CONFLUENT_META),
        // Confluent's clients differ on the folder.
        "confluent/type/decimal" | "confluent/types/decimal" => {
            ("confluent.type", &[][..], CONFLUENT_DECIMAL)
        }
        other => {
            let name = other.strip_prefix("google/type/")?;
            let &(_, imports, body) = GOOGLE_TYPES.iter().find(|file| file.0 == name)?;
            ("google.type", imports, body)
        }
    };
    let imports: String =
        imports.iter().map(|name| format!("import 'google/protobuf/{name}.proto'; ")).collect();
    Some(format!("syntax = 'proto3'; package {package}; {imports}{body}"))
}
