//! The `#[handler]` attribute. Use it through `penstock-sdk`.

use proc_macro::TokenStream;
use quote::quote;
use syn::parse::Nothing;
use syn::{Error, ItemFn, parse_macro_input};

/// Makes this function the component's handler. It stays an ordinary function that tests can call.
///
/// It takes a `Record` and returns an `Outcome`, a `Result<Outcome>` or a `Result<()>`.
#[proc_macro_attribute]
pub fn handler(arguments: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as Nothing);
    let function = parse_macro_input!(item as ItemFn);
    let signature = &function.sig;
    let name = &signature.ident;
    let export = if let Some(keyword) = signature.asyncness {
        let message =
            "remove `async`: a handler may block, and the host runs other records meanwhile";
        Error::new_spanned(keyword, message).to_compile_error()
    } else if signature.inputs.len() != 1 {
        Error::new_spanned(signature, "a handler takes one argument, `record: Record`")
            .to_compile_error()
    } else {
        quote! {
            // On every target, so that a native build checks the signature and sees the function used.
            const _: fn(::penstock_sdk::Record) -> ::penstock_sdk::Outcome =
                |record| ::penstock_sdk::Outcome::from(#name(record));
            ::penstock_sdk::__export_handler!(#name);
        }
    };
    quote!(#function #export).into()
}
