//! Turns tests that are generic over an engine's fixture into test functions.

/// Defines `$module`, which has a test with the given attributes for each `$file::$test`.
macro_rules! tests_of {
    ($attributes:tt $module:ident: $fixture:ty, $($file:ident::$test:ident),*) => {
        mod $module {
            use super::*;
            $(crate::support::fixture::tests_of! { @one $attributes $fixture, $file::$test })*
        }
    };
    (@one [$($attribute:tt)*] $fixture:ty, $file:ident::$test:ident) => {
        #[tokio::test]
        $($attribute)*
        async fn $test() {
            $file::$test::<$fixture>().await;
        }
    };
}

pub(crate) use tests_of;
