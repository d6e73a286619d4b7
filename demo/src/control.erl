Serve = fun Serve() ->
    case io:get_line("") of
        Line when is_list(Line) ->
            [User, Host, Password] = [list_to_binary(Word) || Word <- string:lexemes(Line, " \n")],
            Result = case ejabberd_auth:user_exists(User, Host) of
                true -> ejabberd_auth:set_password(User, Host, Password);
                false -> ejabberd_auth:try_register(User, Host, Password)
            end,
            io:format("~nhandraise: ~p~n", [Result]),
            Serve();
        _ ->
            init:stop()
    end
end,
io:format("~nhandraise: ok~n"),
Serve().
