%% Has ejabberd end its sessions before it stops, and wait until they have.
%%
%% As shipped it tells them to end and at once takes away the hooks that they end with. What a client
%% had not yet acknowledged is then dropped, though its sender was told that the server has it.
%% A session that ends while the server is whole moves those messages to the offline store.
-module(mod_drain).
-export([start/2, stop/1, depends/2, mod_options/1, mod_doc/0, drain/0]).

%% A session that hangs must not keep the server from stopping.
-define(PATIENCE_MS, 5000).
%% For a message that is being routed, on any node, to reach its session.
-define(ROUTING_MS, 300).

-spec start(binary(), map()) -> ok.
start(_Host, _Options) -> ejabberd_hooks:add(ejabberd_stopping, ?MODULE, drain, 50).

%% The hook serves every host, and does no harm once none wants it.
-spec stop(binary()) -> ok.
stop(_Host) -> ok.

-spec depends(binary(), map()) -> [].
depends(_Host, _Options) -> [].

-spec mod_options(binary()) -> [].
mod_options(_Host) -> [].

-spec mod_doc() -> map().
mod_doc() -> #{desc => "Stores unacknowledged messages before the server stops."}.

-spec drain() -> ok.
drain() ->
    ejabberd_listener:stop_listeners(),
    divert(3),
    end_sessions(erlang:monotonic_time(millisecond) + ?PATIENCE_MS).

%% The router looks a session up twice, and drops the message if the session ends between the two.
%% So sessions first become unavailable, which sends new messages to the offline store.
%% It looks again, since a client may have sent its presence meanwhile.
-spec divert(non_neg_integer()) -> ok.
divert(0) -> ok;
divert(Tries) ->
    Diverted = [ejabberd_sm:unset_presence(Id, User, Host, Resource, <<>>)
                || {User, Host, Resource} <- ejabberd_sm:dirty_get_sessions_list(),
                   lists:keymember(Resource, 2, ejabberd_sm:get_user_present_resources(User, Host)),
                   {_, Pid} = Id <- [ejabberd_sm:get_session_sid(User, Host, Resource)],
                   node(Pid) =:= node()],
    case Diverted of
        [] -> ok;
        _ -> timer:sleep(?ROUTING_MS), divert(Tries - 1)
    end.

%% It looks again, since a client that was logging in may have got its session meanwhile.
-spec end_sessions(integer()) -> ok.
end_sessions(Deadline) ->
    Watches = [end_session(Pid) || Pid <- sessions()],
    case Watches =/= [] andalso lists:all(fun(Watch) -> has_ended(Watch, Deadline) end, Watches) of
        true -> end_sessions(Deadline);
        false -> ok
    end.

%% The supervisor has those that are logging in or are ending, and the table those on a WebSocket.
-spec sessions() -> [pid()].
sessions() ->
    Supervised = [Pid || {_, Pid, _, _} <- supervisor:which_children(ejabberd_c2s_sup), is_pid(Pid)],
    Listed = [ejabberd_sm:get_session_pid(User, Host, Resource)
              || {User, Host, Resource} <- ejabberd_sm:dirty_get_sessions_list()],
    IsOwn = fun(Pid) -> is_pid(Pid) andalso node(Pid) =:= node() andalso is_process_alive(Pid) end,
    lists:usort(lists:filter(IsOwn, Supervised ++ Listed)).

-spec end_session(pid()) -> reference().
end_session(Pid) ->
    Watch = monitor(process, Pid),
    ejabberd_c2s:send(Pid, xmpp:serr_system_shutdown()),
    ejabberd_c2s:stop_async(Pid),
    Watch.

-spec has_ended(reference(), integer()) -> boolean().
has_ended(Watch, Deadline) ->
    receive
        {'DOWN', Watch, process, _, _} -> true
    after max(0, Deadline - erlang:monotonic_time(millisecond)) -> false
    end.
