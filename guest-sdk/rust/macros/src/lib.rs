//! The handler attributes. Use them through `penstock-sdk`.

use proc_macro::TokenStream;
use quote::quote;
use syn::parse::Nothing;
use syn::{Error, Ident, ItemFn, parse_macro_input};

/// Makes this function the component's handler. It stays an ordinary function that tests can call.
///
/// It takes a `Record` and returns an `Outcome`, a `Result<Outcome>` or a `Result<()>`.
#[proc_macro_attribute]
pub fn handler(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(arguments, item, "`record: Record`", |name| {
        quote!(::penstock_sdk::__export_handler!(|record| ::penstock_sdk::Outcome::from(#name(record)));).into()
    })
}

/// The same for a function that takes a `Vec<Record>`.
///
/// It returns a `Vec<Outcome>` with one for each record, a `Result` of that, or a `Result<()>`. An
/// error applies to every record.
#[proc_macro_attribute]
pub fn batch_handler(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(arguments, item, "`records: Vec<Record>`", |name| {
        quote! {
            ::penstock_sdk::__export_batch_handler!(|records| {
                let count = records.len();
                ::penstock_sdk::IntoOutcomes::into_outcomes(#name(records), count)
            });
        }
        .into()
    })
}

fn expand(
    arguments: TokenStream,
    item: TokenStream,
    parameter: &str,
    export: fn(&Ident) -> TokenStream,
) -> TokenStream {
    parse_macro_input!(arguments as Nothing);
    let function = parse_macro_input!(item as ItemFn);
    let signature = &function.sig;
    let export = if let Some(keyword) = signature.asyncness {
        let message =
            "remove `async`: a handler may block, and the host runs other records meanwhile";
        Error::new_spanned(keyword, message).to_compile_error().into()
    } else if signature.inputs.len() != 1 {
        let message = format!("this handler takes one argument, {parameter}");
        Error::new_spanned(signature, message).to_compile_error().into()
    } else {
        export(&signature.ident)
    };
    TokenStream::from_iter([quote!(#function).into(), export])
}
