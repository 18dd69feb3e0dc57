function gratings_psychtoolbox(host, port)
    % Drifting gratings in Psychtoolbox, chosen by isoresponse, with spikes from a source such as SpikeGLX.
    %
    %   isoresponse serve gratings.csv --file day1.isor --window 0.03 0.5 --source "spikeglx?bit=1" --trials 600
    %
    % A patch in the corner is white while a grating is shown. Wire a photodiode on it to the trigger line.
    % Holding a key ends the run.
    if nargin < 2, host = '127.0.0.1'; port = 5890; end
    pixelsPerDegree = 20;  % measure this for your screen
    duration = 0.5; gap = 0.4; driftHz = 2;
    corner = [0 0 100 100];

    PsychDefaultSetup(2);
    window = PsychImaging('OpenWindow', max(Screen('Screens')), 0.5);
    closer = onCleanup(@() sca());
    frameTime = Screen('GetFlipInterval', window);
    side = 40 * pixelsPerDegree;
    grating = CreateProceduralSineGrating(window, side, side, [0.5 0.5 0.5 0], side / 2, 0.5);

    rig = IsoresponseRig(host, port);
    rig.timing = 'start';
    rig.note(sprintf('Gratings for %g s at %g Hz, with frames of %.2f ms.', duration, driftHz, 1000 * frameTime));
    ended = flipWith(window, corner, 0);
    while ~KbCheck()
        try
            stimulus = rig.next();
        catch failure
            if ~strcmp(failure.identifier, 'isoresponse:finished'), rethrow(failure); end
            disp(failure.message);
            break
        end
        values = rig.parameters;  % empty for a blank, which still gets its pulse
        WaitSecs('UntilTime', ended + gap);
        rig.played(stimulus);     % before the first frame, so that waiting for the reply drops none
        for frame = 0:round(duration / frameTime) - 1
            if ~isempty(values)
                phase = -360 * driftHz * frame * frameTime;
                shape = [phase, values.cycles_per_deg / pixelsPerDegree, values.contrast, 0];
                Screen('DrawTexture', window, grating, [], [], -values.direction_deg, [], [], [], [], [], shape);
            end
            flipWith(window, corner, 1);
        end
        ended = flipWith(window, corner, 0);
    end
    rig.close();
end

function time = flipWith(window, corner, brightness)
    Screen('FillRect', window, brightness, corner);
    time = Screen('Flip', window);
end
