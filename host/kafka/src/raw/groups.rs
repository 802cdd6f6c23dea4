//! Admin requests about consumer groups.
//!
//! librdkafka reports the state of a KIP-848 group as unknown while that group rebalances. So an
//! unknown state counts as rebalancing here, unless the broker is too old to report states.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use sys::rd_kafka_consumer_group_state_t::*;

use super::admin::array;
use super::{Client, c_string, list, peek_error, sys, text};
use crate::{Error, GroupInfo, MemberInfo};

impl Client {
    pub fn groups(&self, timeout: Duration) -> Result<BTreeMap<String, Option<bool>>, Error> {
        // SAFETY: the request copies its arguments, and the event owns all that is read from it.
        unsafe {
            let event = self.request(None, timeout, |options, reply| {
                sys::rd_kafka_ListConsumerGroups(self.handle(), options, reply);
            })?;
            let result = sys::rd_kafka_event_ListConsumerGroups_result(event.raw());
            let errors =
                array(|count| sys::rd_kafka_ListConsumerGroups_result_errors(result, count));
            errors.iter().try_for_each(|&error| peek_error(error))?;
            let groups =
                array(|count| sys::rd_kafka_ListConsumerGroups_result_valid(result, count));
            let is_old = self.traffic.lacks_group_states.load(SeqCst);
            let entry = |&group| {
                let has_members = match sys::rd_kafka_ConsumerGroupListing_state(group) {
                    RD_KAFKA_CONSUMER_GROUP_STATE_UNKNOWN if is_old => None,
                    state => Some(state != RD_KAFKA_CONSUMER_GROUP_STATE_EMPTY),
                };
                (text(sys::rd_kafka_ConsumerGroupListing_group_id(group)), has_members)
            };
            Ok(groups.iter().map(entry).collect())
        }
    }

    pub fn delete_group(&self, group: &str, timeout: Duration) -> Result<(), Error> {
        let group = c_string(group);
        // SAFETY: the request copies its arguments.
        let send = |options: *mut sys::rd_kafka_AdminOptions_t, reply| unsafe {
            let mut request = sys::rd_kafka_DeleteGroup_new(group.as_ptr());
            sys::rd_kafka_DeleteGroups(self.handle(), &mut request, 1, options, reply);
            sys::rd_kafka_DeleteGroup_destroy(request);
        };
        // SAFETY: the event answers that request, and owns all that is read from it.
        self.ask_coordinator(timeout, send, |event| unsafe {
            let result = sys::rd_kafka_event_DeleteGroups_result(event.raw());
            let groups = array(|count| sys::rd_kafka_DeleteGroups_result_groups(result, count));
            groups.iter().try_for_each(|&group| peek_error(sys::rd_kafka_group_result_error(group)))
        })
    }

    pub fn describe_group(&self, group: &str, timeout: Duration) -> Result<GroupInfo, Error> {
        let group = c_string(group);
        // SAFETY: the request copies its arguments.
        let send = |options: *mut sys::rd_kafka_AdminOptions_t, reply| unsafe {
            sys::rd_kafka_DescribeConsumerGroups(
                self.handle(),
                &mut group.as_ptr(),
                1,
                options,
                reply,
            );
        };
        // SAFETY: the event answers that request, and owns all that is read from it.
        self.ask_coordinator(timeout, send, |event| unsafe {
            let result = sys::rd_kafka_event_DescribeConsumerGroups_result(event.raw());
            let groups =
                array(|count| sys::rd_kafka_DescribeConsumerGroups_result_groups(result, count));
            let &group = groups.first().ok_or(crate::Code::GroupIdNotFound)?;
            peek_error(sys::rd_kafka_ConsumerGroupDescription_error(group))?;
            let member = |index| {
                let member = sys::rd_kafka_ConsumerGroupDescription_member(group, index);
                let assigned = sys::rd_kafka_MemberAssignment_partitions(
                    sys::rd_kafka_MemberDescription_assignment(member),
                );
                MemberInfo {
                    id: text(sys::rd_kafka_MemberDescription_client_id(member)),
                    member_id: text(sys::rd_kafka_MemberDescription_consumer_id(member)),
                    partitions: list::read(assigned)
                        .into_iter()
                        .map(|entry| entry.partition)
                        .collect(),
                }
            };
            Ok(GroupInfo {
                state: match sys::rd_kafka_ConsumerGroupDescription_state(group) {
                    RD_KAFKA_CONSUMER_GROUP_STATE_UNKNOWN => "Reconciling".to_owned(),
                    state => text(sys::rd_kafka_consumer_group_state_name(state)),
                },
                members: (0..sys::rd_kafka_ConsumerGroupDescription_member_count(group))
                    .map(member)
                    .collect(),
            })
        })
    }
}
