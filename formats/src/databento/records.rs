//! DBN's records, each an event type with Databento's own names for its fields. The `dbn` crate's structs give the
//! layouts, which are those of version 3.

use std::mem::offset_of;

use dbn::{
    BboMsg, BidAskPair, CbboMsg, Cmbp1Msg, ConsolidatedBidAskPair, ErrorMsg, ImbalanceMsg, InstrumentDefMsg, MboMsg,
    Mbp1Msg, Mbp10Msg, OhlcvMsg, RecordHeader, StatMsg, StatusMsg, SymbolMappingMsg, SystemMsg, TradeMsg, rtype,
};

use super::SCALE;
use crate::feed::wire::{Field, Form, MessageType};

/// Makes a field from its name, offset and width.
type Maker = fn(String, usize, usize) -> Field;

const WHOLE: Maker = |name, offset, width| Field::new(name, offset, Form::Unsigned(width as u8));
const SIGNED: Maker = |name, offset, width| Field::new(name, offset, Form::Signed(width as u8));
/// The greatest value stands for none.
const OPTIONAL: Maker = |name, offset, width| WHOLE(name, offset, width).null_at(u64::MAX >> (64 - 8 * width));
const OPTIONAL_SIGNED: Maker = |name, offset, width| SIGNED(name, offset, width).null_at(u64::MAX >> (65 - 8 * width));
const PRICE: Maker = |name, offset, _| Field::new(name, offset, Form::Price(8, SCALE)).null_at(dbn::UNDEF_PRICE as u64);
const TEXT: Maker = |name, offset, width| Field::new(name, offset, Form::Text(width as u16));
const YES_NO: Maker = |name, offset, _| Field::new(name, offset, Form::YesNo);

fn width_of<R, F>(_: fn(&R) -> &F) -> usize {
    size_of::<F>()
}

/// Some of a struct's fields, as a function of where the struct lies and of a suffix for their names.
macro_rules! fields {
    ($record:ty: $($maker:ident [$($field:ident),+])+) => {
        |start: usize, suffix: &str| vec![$($($maker(
            format!("{}{suffix}", stringify!($field)),
            start + offset_of!($record, $field),
            width_of(|record: &$record| &record.$field),
        )),+),+]
    };
}

macro_rules! record {
    ($name:literal, [$($code:ident),+], $record:ty: $($fields:tt)+) => {{
        let header = fields!(RecordHeader: WHOLE[rtype, publisher_id, instrument_id] OPTIONAL[ts_event]);
        let fields = [vec![Field::new("sym", 0, Form::Symbol)], fields!($record: $($fields)+)(0, ""), header(0, "")];
        MessageType { name: $name, codes: vec![$(rtype::$code),+], len: size_of::<$record>(), fields: fields.concat() }
    }};
}

/// A record's levels of the book are its last bytes.
fn with_levels(mut ty: MessageType, count: usize, level: fn(usize, &str) -> Vec<Field>) -> MessageType {
    const LEVEL_LEN: usize = size_of::<BidAskPair>();
    const _: () = assert!(size_of::<ConsolidatedBidAskPair>() == LEVEL_LEN);
    for index in 0..count {
        ty.fields.extend(level(ty.len - (count - index) * LEVEL_LEN, &format!("_{index:02}")));
    }
    ty
}

pub(super) fn types() -> Vec<MessageType> {
    let level = fields!(BidAskPair: PRICE[bid_px, ask_px] WHOLE[bid_sz, ask_sz, bid_ct, ask_ct]);
    let consolidated = fields!(ConsolidatedBidAskPair: PRICE[bid_px, ask_px] WHOLE[bid_sz, ask_sz, bid_pb, ask_pb]);
    let mbp_1 = record!("DbnMbp1", [MBP_1], Mbp1Msg:
        TEXT[action, side] PRICE[price] OPTIONAL[size, ts_recv] WHOLE[flags, depth, sequence] SIGNED[ts_in_delta]);
    let mbp_10 = record!("DbnMbp10", [MBP_10], Mbp10Msg:
        TEXT[action, side] PRICE[price] OPTIONAL[size, ts_recv] WHOLE[flags, depth, sequence] SIGNED[ts_in_delta]);
    let bbo = record!("DbnBbo", [BBO_1S, BBO_1M], BboMsg:
        TEXT[side] PRICE[price] OPTIONAL[size, ts_recv] WHOLE[flags, sequence]);
    let cmbp_1 = record!("DbnCmbp1", [CMBP_1, TCBBO], Cmbp1Msg:
        TEXT[action, side] PRICE[price] OPTIONAL[size, ts_recv] WHOLE[flags] SIGNED[ts_in_delta]);
    let cbbo = record!("DbnCbbo", [CBBO_1S, CBBO_1M], CbboMsg:
        TEXT[side] PRICE[price] OPTIONAL[size, ts_recv] WHOLE[flags]);
    vec![
        record!("DbnMbo", [MBO], MboMsg:
            TEXT[action, side] SIGNED[order_id] PRICE[price] OPTIONAL[size, ts_recv]
            WHOLE[flags, channel_id, sequence] SIGNED[ts_in_delta]),
        record!("DbnTrade", [MBP_0], TradeMsg:
            TEXT[action, side] PRICE[price] OPTIONAL[size, ts_recv] WHOLE[flags, depth, sequence] SIGNED[ts_in_delta]),
        with_levels(mbp_1, 1, level),
        with_levels(mbp_10, 10, level),
        with_levels(bbo, 1, level),
        with_levels(cmbp_1, 1, consolidated),
        with_levels(cbbo, 1, consolidated),
        record!("DbnOhlcv", [OHLCV_1S, OHLCV_1M, OHLCV_1H, OHLCV_1D, OHLCV_EOD], OhlcvMsg:
            PRICE[open, high, low, close] WHOLE[volume]),
        record!("DbnStatus", [STATUS], StatusMsg:
            WHOLE[action, reason, trading_event] YES_NO[is_trading, is_quoting, is_short_sell_restricted]
            OPTIONAL[ts_recv]),
        record!("DbnDefinition", [INSTRUMENT_DEF], InstrumentDefMsg:
            TEXT[raw_symbol, instrument_class, security_update_action, exchange, asset, cfi, security_type, secsubtype,
                 currency, settl_currency, strike_price_currency, unit_of_measure, underlying, match_algorithm,
                 user_defined_instrument, leg_raw_symbol, leg_instrument_class, leg_side]
            PRICE[min_price_increment, min_price_increment_amount, display_factor, high_limit_price, low_limit_price,
                  max_price_variation, unit_of_measure_qty, price_ratio, strike_price, leg_price, leg_delta]
            OPTIONAL[ts_recv, activation, expiration, maturity_year, maturity_month, maturity_day, maturity_week,
                     max_trade_vol, min_trade_vol, market_segment_id]
            OPTIONAL_SIGNED[market_depth, min_lot_size, min_lot_size_block, min_lot_size_round_lot,
                            contract_multiplier, original_contract_size, leg_ratio_qty_numerator,
                            leg_ratio_qty_denominator]
            WHOLE[underlying_id, channel_id, leg_count, leg_index, leg_instrument_id] SIGNED[raw_instrument_id]),
        record!("DbnImbalance", [IMBALANCE], ImbalanceMsg:
            TEXT[auction_type, side, unpaired_side, significant_imbalance]
            PRICE[ref_price, cont_book_clr_price, auct_interest_clr_price, ssr_filling_price, ind_match_price,
                  upper_collar, lower_collar]
            OPTIONAL[paired_qty, total_imbalance_qty, market_imbalance_qty, unpaired_qty, auction_time, ts_recv]
            WHOLE[auction_status, freeze_status, num_extensions]),
        record!("DbnStatistic", [STATISTICS], StatMsg:
            WHOLE[stat_type, update_action, stat_flags, channel_id, sequence] PRICE[price] OPTIONAL_SIGNED[quantity]
            OPTIONAL[ts_ref, ts_recv] SIGNED[ts_in_delta]),
        record!("DbnSymbolMapping", [SYMBOL_MAPPING], SymbolMappingMsg:
            TEXT[stype_in_symbol, stype_out_symbol] OPTIONAL[stype_in, stype_out, start_ts, end_ts]),
        record!("DbnSystem", [SYSTEM], SystemMsg: TEXT[msg] OPTIONAL[code]),
        record!("DbnError", [ERROR], ErrorMsg: TEXT[err] OPTIONAL[code]),
    ]
}
