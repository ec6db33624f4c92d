//! How our types are kept in columns.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::sqlite::{SqliteArgumentsBuffer, SqliteTypeInfo, SqliteValueRef};
use sqlx::{Decode, Encode, Sqlite, Type};
use uuid::Uuid;

use crate::entry::Salt;
use crate::{Digest, PublicKey, RunId, Signature};

macro_rules! blob {
    ($name:ty, $to_bytes:expr, $from_bytes:expr) => {
        impl Type<Sqlite> for $name {
            fn type_info() -> SqliteTypeInfo {
                <[u8]>::type_info()
            }
        }

        impl Encode<'_, Sqlite> for $name {
            fn encode_by_ref(&self, buffer: &mut SqliteArgumentsBuffer) -> Result<IsNull, BoxDynError> {
                Encode::<Sqlite>::encode(($to_bytes)(*self).to_vec(), buffer)
            }
        }

        impl<'r> Decode<'r, Sqlite> for $name {
            fn decode(value: SqliteValueRef<'r>) -> Result<Self, BoxDynError> {
                Ok(($from_bytes)(<&[u8] as Decode<Sqlite>>::decode(value)?.try_into()?))
            }
        }
    };
}
blob!(Digest, |Digest(bytes)| bytes, Digest);
blob!(PublicKey, |PublicKey(bytes)| bytes, PublicKey);
blob!(Signature, |Signature(bytes)| bytes, Signature);
blob!(Salt, |Salt(bytes)| bytes, Salt);
blob!(RunId, |RunId(id)| id.into_bytes(), |bytes| RunId(Uuid::from_bytes(bytes)));

/// A value kept as JSON text.
pub struct Json<T>(pub T);

impl<T> Type<Sqlite> for Json<T> {
    fn type_info() -> SqliteTypeInfo {
        <str as Type<Sqlite>>::type_info()
    }
}

impl<T: Serialize> Encode<'_, Sqlite> for Json<T> {
    fn encode_by_ref(&self, buffer: &mut SqliteArgumentsBuffer) -> Result<IsNull, BoxDynError> {
        Encode::<Sqlite>::encode(serde_json::to_string(&self.0)?, buffer)
    }
}

impl<'r, T: DeserializeOwned> Decode<'r, Sqlite> for Json<T> {
    fn decode(value: SqliteValueRef<'r>) -> Result<Self, BoxDynError> {
        Ok(Self(serde_json::from_str(<&str as Decode<Sqlite>>::decode(value)?)?))
    }
}
