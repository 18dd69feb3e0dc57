classdef IsoresponseRig < handle
    % Talk to isoresponse from a rig's MATLAB or Octave script. Copy this file beside the script.
    %
    %   rig = IsoresponseRig();                       % or IsoresponseRig(host, port, token)
    %   stimulus = rig.next();
    %   rig.trial(stimulus, struct('u1', [0.012 0.031], 'u2', []), 'observed', [-0.2 0.5]);
    %
    % Requests are sent again after a broken connection. That is safe, since isoresponse stores each trial's id once.
    % MATLAB needs R2020b or later, and no toolbox. Octave needs version 7 and the instrument-control package.

    properties
        host = '127.0.0.1'
        port = 5890
        token = ''
        timeout = 10     % seconds to wait for a reply before asking again
        patience = 600   % seconds to keep trying while isoresponse cannot be reached
        timing = []      % with a spike source, when played is called: 'start', 'end', or seconds before the onset
    end

    properties (SetAccess = private)
        run              % made anew for each object, so that ids may start from 1 again
        lastId = 0
        reason = ''      % why the last stimulus was suggested
        parameters = []  % its parameters, as a struct; empty for a blank
        file = ''        % its sound or image, on the computer that runs isoresponse
        made = false     % whether isoresponse made that file from the pool, so that fetch can copy it
    end

    properties (Access = private)
        link = []
        warned = ''
    end

    methods
        function self = IsoresponseRig(host, port, token)
            if nargin > 0, self.host = char(host); end
            if nargin > 1, self.port = port; end
            if nargin > 2, self.token = char(token); end
            if exist('OCTAVE_VERSION', 'builtin'), pkg('load', 'instrument-control'); end
            [~, word] = fileparts(tempname());  % not rand, which scripts seed
            self.run = [sprintf('%04d%02d%02d-%02d%02d%02d-', fix(clock())) word];
        end

        function [stimulus, reason] = next(self, varargin)
            % The stimulus to play. Takes 'goal', 'units', 'allowed', 'reference' and 'level'.
            % Waits while the loop is paused, and throws 'isoresponse:finished' once the run has stopped by itself.
            reply = self.request('op', 'next', varargin{:});
            stimulus = reply.stimulus;
            reason = reply.reason;
            self.reason = reason;
            self.parameters = reply.parameters;
            self.made = isfield(reply, 'made');
            self.file = '';
            if isfield(reply, 'file'), self.file = reply.file; end
        end

        function replies = batch(self, count, varargin)
            % The next COUNT to load ahead: a cell array of structs with stimulus, reason, parameters and any file.
            reply = self.request('op', 'next', 'count', count, varargin{:});
            replies = reply.batch;
            if isstruct(replies), replies = num2cell(replies); end
        end

        function trials = trial(self, stimulus, spikes, varargin)
            % Store each recorded unit's spike times, in seconds from onset. Returns the trials stored.
            % SPIKES is a struct or containers.Map by unit, or a cell array for the units 1, 2, ...
            % Takes 'observed', [start stop]; 'duration'; and 'id', to close a trial announced with played.
            % Also 'conditions', a struct such as struct('laser', 'on'); and 'onset', in seconds on the rig's clock.
            trials = self.store(stimulus, 'spikes', spikes, varargin);
        end

        function trials = values(self, stimulus, values, varargin)
            % As trial, with one count or amplitude for each unit. VALUES may be a vector. NaN means not recorded.
            if isnumeric(values), values = num2cell(values); end
            trials = self.store(stimulus, 'values', values, varargin);
        end

        function id = played(self, stimulus, varargin)
            % Announce a stimulus whose spikes come later or from a source. Takes 'conditions' and 'onset'.
            if ~isempty(self.timing), varargin = [varargin, {'timing', self.timing}]; end
            id = self.newId();
            self.request('op', 'played', 'run', self.run, 'id', id, 'stimulus', stimulus, varargin{:});
        end

        function test = startTest(self, units, varargin)
            % Start an iso-response test, which next then serves until it ends. Returns it as status gives it.
            % Takes 'reference', 'matches', 'controls', 'margin' and 'most_trials'.
            reply = self.request('op', 'start_test', 'units', units, varargin{:});
            test = reply.test;
        end

        function test = stopTest(self)
            % End the running test, and return it.
            reply = self.request('op', 'stop_test');
            test = reply.test;
        end

        function file = fetch(self, stimulus, folder)
            % Copy the file of a stimulus that isoresponse made into a folder on this computer, and return its path.
            reply = self.request('op', 'fetch', 'stimulus', stimulus);
            if ~isfolder(folder), mkdir(folder); end
            [~, name, ending] = fileparts(reply.name);
            file = fullfile(folder, [name ending]);
            [stream, problem] = fopen(file, 'w');
            if stream < 0, error('isoresponse:rig', 'Cannot write %s: %s.', file, problem); end
            fwrite(stream, matlab.net.base64decode(reply.data));
            fclose(stream);
        end

        function note(self, text)
            % Put a note in the experiment's log.
            [~, word] = fileparts(tempname());
            self.request('op', 'note', 'text', text, 'id', word);
        end

        function sites(self, sites)
            % Say where units lie. SITES is a struct or containers.Map by unit, of structs with some of probe,
            % peak_channel, x_um and y_um, which is up from the tip.
            self.request('op', 'sites', 'sites', sites);
        end

        function reply = status(self)
            reply = self.request('op', 'status', 'run', self.run);
        end

        function close(self)
            self.link = [];
        end
    end

    methods (Access = private)
        function id = newId(self)
            self.lastId = self.lastId + 1;
            id = self.lastId;
        end

        function trials = store(self, stimulus, field, responses, options)
            if ~any(strcmp(options(1:2:end), 'id')), options = [options, {'id', self.newId()}]; end
            reply = self.request('op', 'trial', 'run', self.run, 'stimulus', stimulus, field, responses, options{:});
            trials = reply.trials;
        end

        function reply = request(self, varargin)
            % Send one request, given as names and values, until it is answered.
            if ~isempty(self.token), varargin = [varargin, {'token', self.token}]; end
            line = [unicode2native(encodeRequest(varargin(1:2:end), varargin(2:2:end)), 'UTF-8'), uint8(10)];
            lastHeard = tic();
            told = '';
            while true
                try
                    reply = self.exchange(line);
                    lastHeard = tic();
                catch failure
                    problem = sprintf('Cannot reach isoresponse at %s:%d (%s).', self.host, self.port, failure.message);
                    reply = struct('ok', false, 'error', problem, 'retry', toc(lastHeard) < self.patience);
                end
                if isfield(reply, 'warning') && ~strcmp(reply.warning, self.warned)
                    self.warned = reply.warning;
                    fprintf(2, '%s\n', reply.warning);
                end
                if reply.ok, return; end
                if isfield(reply, 'finished'), error('isoresponse:finished', '%s', reply.error); end
                if ~isfield(reply, 'retry') || ~reply.retry, error('isoresponse:rig', '%s', reply.error); end
                if ~strcmp(told, reply.error), fprintf(2, '%s Waiting.\n', reply.error); end
                told = reply.error;
                pause(0.05);
            end
        end

        function reply = exchange(self, line)
            % The connection is kept only after a whole reply, or a late one would be taken for the next request's.
            client = self.link;
            self.link = [];
            if isempty(client), client = tcpclient(self.host, self.port, 'Timeout', self.timeout); end
            write(client, line);
            bytes = uint8([]);
            while isempty(bytes) || bytes(end) ~= 10
                more = read(client, max(1, client.NumBytesAvailable));
                if isempty(more), error('isoresponse:link', 'no reply'); end
                bytes = [bytes, reshape(more, 1, [])]; %#ok<AGROW>
            end
            reply = jsondecode(char(bytes));
            self.link = client;
        end
    end
end

function text = encodeRequest(names, values)
    texts = cell(size(values));
    for k = 1:numel(values)
        if any(strcmp(names{k}, {'spikes', 'values'}))
            texts{k} = encodeResponses(values{k});
        else
            texts{k} = jsonencode(values{k});
        end
    end
    text = encodeObject(names, texts);
end

function text = encodeResponses(responses)
    if isstruct(responses)
        units = fieldnames(responses);
        responses = struct2cell(responses);
    elseif iscell(responses)
        units = num2cell(1:numel(responses));
    else
        units = keys(responses);
        responses = values(responses);
    end
    texts = cellfun(@(response) jsonencode(double(reshape(response, 1, []))), responses, 'UniformOutput', false);
    text = encodeObject(cellfun(@num2str, units, 'UniformOutput', false), texts);
end

function text = encodeObject(names, texts)
    pairs = cellfun(@(name, value) [jsonencode(name) ':' value], names(:)', texts(:)', 'UniformOutput', false);
    text = ['{' strjoin(pairs, ',') '}'];
end
