//! The handler attributes. Use them through `penstock-sdk`.

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::quote;
use syn::parse::Nothing;
use syn::{Error, ItemFn, Signature, parse_macro_input};

/// Makes this function the component's handler. It stays an ordinary function that tests can call.
///
/// It takes a `Record` and returns an `Outcome`, a `Result<Outcome>` or a `Result<()>`.
/// It may be `async`.
#[proc_macro_attribute]
pub fn handler(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(arguments, item, "`record: Record`", |function| {
        let call = call(function, |result| quote!(::penstock_sdk::Outcome::from(#result)));
        quote! {
            ::penstock_sdk::__export!(
                ::penstock_sdk::Record, ::penstock_sdk::Outcome, |__input| #call, wit, single, export
            );
        }
    })
}

/// The same for a function that takes a `Vec<Record>`.
///
/// It returns a `Vec<Outcome>` with one for each record, a `Result` of that, or a `Result<()>`. An
/// error applies to every record.
#[proc_macro_attribute]
pub fn batch_handler(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(arguments, item, "`records: Vec<Record>`", |function| {
        let call = call(
            function,
            |result| quote!(::penstock_sdk::IntoOutcomes::into_outcomes(#result, __count)),
        );
        quote! {
            ::penstock_sdk::__export!(
                Vec<::penstock_sdk::Record>, Vec<::penstock_sdk::Outcome>,
                |__input| { let __count = __input.len(); #call },
                batch_wit, batch, export_batch
            );
        }
    })
}

/// Calls the function with `__input`, and has `convert` turn its result into outcomes.
fn call(function: &Signature, convert: fn(Tokens) -> Tokens) -> Tokens {
    let name = &function.ident;
    if function.asyncness.is_some() {
        let outcomes = convert(quote!(#name(__input).await));
        quote!(::penstock_sdk::export::Call::Async(::std::boxed::Box::pin(async move { #outcomes })))
    } else {
        let outcomes = convert(quote!(#name(__input)));
        quote!(::penstock_sdk::export::Call::Ended(#outcomes))
    }
}

fn expand(
    arguments: TokenStream,
    item: TokenStream,
    parameter: &str,
    export: fn(&Signature) -> Tokens,
) -> TokenStream {
    parse_macro_input!(arguments as Nothing);
    let function = parse_macro_input!(item as ItemFn);
    let export = if function.sig.inputs.len() == 1 {
        export(&function.sig)
    } else {
        let message = format!("this handler takes one argument, {parameter}");
        Error::new_spanned(&function.sig, message).to_compile_error()
    };
    quote!(#function #export).into()
}
